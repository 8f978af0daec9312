"""When each key of a training config has an effect. A key that is not listed always has one."""

from collections.abc import Iterable
from typing import NamedTuple

from ranni_datasets.util.settings import Needs, changed_keys, unused_keys
from ranni_rl.duel.rules import FIXED_START_KEYS
from ranni_rl.runs.config import TrainConfig


class Training(NamedTuple):
    config: TrainConfig
    has_dataset: bool = True
    records: bool = True  # stores the steps that it plays


PPO = (
    Needs("anneal_ent", "an ent_coef above 0", lambda x: x.config.ent_coef),
    Needs("gae_lambda", "a gamma above 0", lambda x: x.config.gamma),
    Needs("clip_vloss", "a vf_coef above 0", lambda x: x.config.vf_coef),
    Needs("mixed_precision", "two hidden layers", lambda x: len(x.config.hidden_sizes) > 1),
    Needs("sequence_steps", "lstm_sizes, in the udp task", lambda x: x.config.lstm_sizes),
)

_MOVING_REWARDS = (
    "damage_penalty engage_* disengage_penalty danger_zone_penalty oob_penalty *_margin"
)
_ATTACKING_REWARDS = "attack_penalty *damage_reward win_reward"
TASKS = (
    Needs(
        f"hit_penalty *dodge_penalty death_penalty {_MOVING_REWARDS} {_ATTACKING_REWARDS} "
        "character late_release_prob correct_timing test_fold include_* "
        "dodge_window_* world_model* rudder_*",
        "the dodge, move or fight task",
        lambda x: x.config.has_twin,
    ),
    Needs("duel_*", "the duel task", lambda x: x.config.task == "duel"),
    Needs(
        "udp_* encoder image_size extrinsic_weight e3b_* foresight_*",
        "the udp task",
        lambda x: x.config.task == "udp",
    ),
    Needs("episode_steps", "another task than duel", lambda x: x.config.task != "duel"),
    Needs("initial_key_prob", "another task than udp", lambda x: x.config.task != "udp"),
)

BOSS = (
    Needs(_ATTACKING_REWARDS, "the fight task", lambda x: x.config.task == "fight"),
    Needs("character", "the move or fight task", lambda x: x.config.task != "dodge"),
    Needs(
        _MOVING_REWARDS,
        "the move or fight task, or --host",
        lambda x: x.config.task != "dodge" or x.config.live,
    ),
    Needs(
        "death_penalty",
        "the fight task, or --host",
        lambda x: x.config.task == "fight" or x.config.live,
    ),
    Needs("correct_timing", "--host", lambda x: x.config.live),
    Needs("late_release_prob", "the twin, which --host replaces", lambda x: not x.config.live),
    Needs("test_fold include_*", "--dataset", lambda x: x.has_dataset),
    Needs("final_damage_reward", "a damage_reward above 0", lambda x: x.config.damage_reward),
    Needs(
        "final_dodge_penalty",
        "a harsher dodge_penalty to ease from",
        lambda x: x.config.dodge_penalty <= (x.config.final_dodge_penalty or 0),
    ),
    Needs(
        "engage_distance",
        "engage_reward or disengage_penalty",
        lambda x: x.config.engage_reward or x.config.disengage_penalty,
    ),
)

SHAPERS = (
    Needs(
        "dodge_window_model",
        "a dodge_window_reward above 0",
        lambda x: x.config.shaping("dodge_window_reward"),
    ),
    Needs(
        "world_model_danger_threshold",
        "a world_model_danger_penalty below 0",
        lambda x: x.config.uses("world_model") and x.config.shaping("world_model_danger_penalty"),
    ),
    Needs(
        "world_model_dodge_benefit_threshold",
        "a world_model_dodge_bonus above 0",
        lambda x: x.config.uses("world_model") and x.config.shaping("world_model_dodge_bonus"),
    ),
    Needs(
        "world_model",
        "world_model_danger_penalty or world_model_dodge_bonus",
        lambda x: (
            x.config.shaping("world_model_danger_penalty")
            or x.config.shaping("world_model_dodge_bonus")
        ),
    ),
    Needs(
        "rudder_model rudder_update_freq",
        "a rudder_credit_scale above 0",
        lambda x: x.config.shaping("rudder_credit_scale"),
    ),
    Needs(
        "rudder_*",
        "a hit_penalty below 0",
        lambda x: x.config.hit_penalty or not x.config.uses("rudder"),
    ),
)

DUEL = (
    Needs(
        "duel_rules.dagger.*",
        "duel_rules.margit_throws",
        lambda x: x.config.duel_rules.margit_throws,
    ),
    Needs(
        f"duel_rules.{FIXED_START_KEYS}",
        "fixed starts, which only `rl evolve` has",
        lambda x: x.config.duel_rules.needs_other_starts,
    ),
)

UDP = (
    Needs(
        "udp_frames udp_game udp_keys udp_reward_port",
        "a game of your own: udp_demo starts its own game",
        lambda x: not x.config.udp_demo,
    ),
    Needs("udp_game udp_video_crf", "--record", lambda x: x.records),
    Needs("foresight_weight", "foresight_model", lambda x: x.config.foresight_model),
)
# `rl udp-play` prints the bonuses unweighted, so these hold only for training.
UDP_BONUSES = (
    Needs("e3b_ridge", "e3b_weight or --record", lambda x: x.config.e3b_weight or x.records),
    Needs(
        "foresight_model",
        "foresight_weight or --record",
        lambda x: x.config.foresight_weight or x.records,
    ),
)


def unused_in_training(training: Training, keys: Iterable[str] | None = None) -> dict[str, str]:
    """Of `keys`, or of all that differ from their defaults, those that would change nothing."""
    if keys is None:
        keys = changed_keys(training.config.model_dump(), training.config.defaults())
    needs = (*TASKS, *PPO, *BOSS, *SHAPERS, *DUEL, *UDP, *UDP_BONUSES)
    return unused_keys(keys, needs, training)


def keys_in_effect(config: TrainConfig) -> list[tuple[str, object]]:
    unused = unused_in_training(Training(config), TrainConfig.model_fields)
    return [(key, value) for key, value in config if key not in unused]
