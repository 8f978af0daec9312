"""A setting takes effect or is refused."""

from pathlib import Path

import pytest
from support import refused

from ranni_datasets import RanniError
from ranni_rl import TrainConfig, train
from ranni_rl.rewards import Events, RewardTerms

LIVE = {"live": True}


@pytest.mark.parametrize(
    ("situation", "keys"),
    [
        ({}, {"damage_penalty": -1, "death_penalty": -1, "oob_penalty": -1, "character": "level1"}),
        ({}, {"engage_reward": 1, "soft_margin": 1, "win_reward": 1, "correct_timing": False}),
        ({}, {"sequence_steps": 8, "duel_side": "margit", "udp_demo": True, "e3b_weight": 1}),
        ({}, {"final_dodge_penalty": -1, "world_model_danger_threshold": 0}),
        ({"dodge_penalty": 0}, {"final_dodge_penalty": -0.05}),
        ({"hidden_sizes": [8], "ent_coef": 0}, {"mixed_precision": True, "anneal_ent": False}),
        ({"dodge_window_reward": 0}, {"dodge_window_model": "w.json"}),
        ({"rudder_credit_scale": 0}, {"rudder_update_freq": 2, "rudder_model": "r"}),
        ({"hit_penalty": 0}, {"rudder_credit_scale": 1}),
        ({"world_model_dodge_bonus": 0}, {"world_model_dodge_benefit_threshold": 0.2}),
        (LIVE, {"late_release_prob": 0.5, "attack_penalty": -1, "test_fold": 2}),
        ({"task": "move"}, {"damage_reward": 1, "death_penalty": -1}),
        ({"task": "fight", "damage_reward": 0}, {"final_damage_reward": 3.2, "engage_distance": 2}),
        ({"task": "duel"}, {"hit_penalty": -1, "episode_steps": 9, "include_flagged": True}),
        ({"task": "duel"}, {"duel_rules": {"dagger": {"damage": 9}, "margit": {"start_x": 900}}}),
        ({"task": "udp"}, {"initial_key_prob": 0.5, "foresight_weight": 2, "udp_video_crf": 9}),
        ({"task": "udp", "udp_demo": True}, {"udp_frames": "screen:0,0,9,9"}),
    ],
)
def test_a_key_with_no_effect_is_refused_before_anything_is_made(situation, keys, monkeypatch):
    monkeypatch.setattr("ranni_rl.runs.train._create", lambda *_: pytest.fail("It was accepted."))
    for key, value in keys.items():
        with pytest.raises(RanniError, match=f"{key}.* no effect without"):
            train(None, "run", situation | {key: value})
        with pytest.raises((RanniError, ValueError), match=f"{key}.* no effect without"):
            train(None, "run", TrainConfig(**situation, **{key: value}))


@pytest.mark.parametrize(
    "settings",
    [
        *({"task": task} for task in ("dodge", "move", "fight", "duel", "udp")),
        LIVE | {"task": "fight", "init": "run"},
        LIVE | {"oob_penalty": -1, "death_penalty": -5, "correct_timing": False},
        {"dodge_penalty": 0, "oob_penalty": 0, "world_model_danger_threshold": 0.5},
        {"task": "move", "damage_penalty": -1, "character": "level1", "engage_distance": 3},
        {"task": "fight", "damage_reward": 0, "win_reward": 1},
        {"task": "duel", "duel_rules": {"width": 1000, "margit": {"start_x": 700}}},
        {"task": "udp", "sequence_steps": 8, "episode_steps": 9},
    ],
)
def test_keys_that_have_an_effect_are_accepted(settings):
    assert TrainConfig.parse(settings, "test").unused() == {}


def test_the_dodge_twin_accepts_only_the_rewards_for_what_it_reports():
    """It reports hits and presses, so a reward is of use if it changes what those are worth."""

    def worth(config):
        return config.reward(Events(1, 1), 0.25) - config.reward(Events(0, 0), 0.25)

    for key, field in RewardTerms.model_fields.items():
        config = TrainConfig(**{key: -0.25 if "penalty" in key else (field.default or 0) + 1})
        changes = worth(config) != pytest.approx(worth(TrainConfig()))
        assert changes == (not config.unused()), key


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("rl train --out run --rank 1", "need --processes"),
        ("rl train --out run --dataset d --record live", "needs --host"),
        ("rl train --out run --task udp --dataset a --record b", "only one"),
        ("rl train --out run --set env.host=x", "unknown key 'env'"),
        ("rl udp-play --set udp_demo=true --set gamma=0.5", "gamma has no effect"),
        ("rl evolve --set epsilon_generations=5", "epsilon above 0"),
        ("rl evolve --set rules.margit.start_x=900", "varied_starts"),
        ("rl evolve --set rules.dagger.damage=9", "margit_throws"),
        ("rl evolve --keep-all --set keep_best=2", "keep_best has no effect"),
        ("models train clone --dataset d --out run --set chunk_steps=4", "chunk or events"),
        ("models train clone --dataset d --out run --set frame_size=[16,16]", "frames among"),
        ("models train rudder --dataset d --out run --set members=2", "not an ensemble"),
        ("models train twin --dataset d --out run --seed 1", "--seed"),
        ("models train twin --dataset d --out run --all-episodes --test-fold 1", "--all-episodes"),
    ],
)
def test_a_command_refuses_what_it_would_ignore(line, cause):
    assert cause in refused(line)
    assert not Path("run").exists()
