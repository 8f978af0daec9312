"""The settings that the dodge, move and fight tasks share."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field, PositiveInt, StringConstraints

from ranni_datasets.game.profile import Character
from ranni_datasets.splits import FOLDS
from ranni_datasets.util.settings import Needs
from ranni_rl.ppo.config import Share
from ranni_rl.rewards import FINAL_DODGE_PENALTY, RewardTerms
from ranni_rl.runs.config import TrainConfig

SHAPERS = ("dodge_window", "world_model", "rudder")
# A shaper that is on takes these for the keys left out.
USUAL_SHAPING = {
    "dodge_window_reward": 2.0,
    "world_model_danger_penalty": -1.0,
    "world_model_danger_threshold": 0.3,
    "world_model_dodge_bonus": 1.0,
    "world_model_dodge_benefit_threshold": 0.05,
    "rudder_credit_scale": 1.0,
}
# Live steps are scarce, so each is used in more updates.
LIVE = {
    "total_timesteps": 32_768,
    "num_envs": 1,
    "num_steps": 512,
    "update_epochs": 4,
    "num_minibatches": 4,
    "learning_rate": 2e-3,
    "ent_coef": 0.02,
    "episode_steps": 1024,
    "save_freq": 1,
}
LIVE_FINE_TUNING = {"learning_rate": 1e-4, "ent_coef": 0.0}  # so as not to undo a good policy

CodeName = Annotated[str, StringConstraints(pattern=r"^\w+$")]

NEEDS_ATTACKS = Needs("attack_penalty *damage_reward win_reward", "the fight task", lambda _: False)
NEEDS_DEATHS = Needs("death_penalty", "the fight task, or --host", lambda x: x.config.live)
_NEEDS = (
    Needs("correct_timing", "--host", lambda x: x.config.live),
    Needs("late_release_prob", "the twin, which --host replaces", lambda x: not x.config.live),
    Needs(
        "hidden_sizes activation shared_trunk mixed_precision lstm_sizes",
        "the built-in network",
        lambda x: not x.config.network,
    ),
    Needs("test_fold include_*", "--dataset", lambda x: x.has_dataset),
    Needs("final_damage_reward", "a damage_reward above 0", lambda x: x.config.damage_reward),
    Needs(
        "final_dodge_penalty",
        "a harsher dodge_penalty to anneal from",
        lambda x: x.config.dodge_penalty <= (x.config.final_dodge_penalty or 0),
    ),
    Needs(
        "engage_distance",
        "engage_reward or disengage_penalty",
        lambda x: x.config.engage_reward or x.config.disengage_penalty,
    ),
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


class BossConfig(RewardTerms, TrainConfig):
    DEFAULTS: ClassVar[dict[str, Any]] = {}  # the task's own
    INIT_DEFAULTS: ClassVar[dict[str, Any]] = {}  # those that replace them with `init`
    INPUT_KEYS = ("init", "twin", "dodge_window_model", "world_model", "rudder_model")
    NEEDS = (*TrainConfig.NEEDS, *_NEEDS)

    correct_timing: bool = Field(
        default=True,
        description="Measure the live game's speed first, and match the step rate to it",
    )
    init: str | None = Field(default=None, description="A run or a clone to start from")
    twin: str | None = Field(
        default=None, description="A twin's or a run's folder, or `shipped`, in place of a dataset"
    )
    network: CodeName | None = Field(default=None, description="Your own Flax module")
    reward_function: CodeName | None = Field(default=None, description="Your own reward function")
    extra_observations: tuple[CodeName, ...] = Field(
        default=(), description="Your own observation groups"
    )
    character: str | Character = Field(
        default="recorded", description="A preset of the profile, or its keys in full"
    )
    late_release_prob: Share = Field(
        default=0.1, description="Probability in training that dodge is released a step late"
    )
    episode_steps: PositiveInt = Field(
        default=24, le=10**9, description="The longest training episode"
    )
    test_fold: Annotated[int, Field(ge=0, lt=FOLDS)] | None = Field(
        default=0, description="The fold of episodes held out for the verdict; null trains on all"
    )
    include_flagged: bool = Field(default=False, description="Fit the twin to flagged episodes too")
    include_simulated: bool = Field(
        default=False, description="Fit the twin to simulated episodes beside real ones"
    )
    dodge_window_reward: float | None = Field(
        default=None, ge=0, description="Reward for a tap at a dodge window's best step (2)"
    )
    dodge_window_model: str | None = Field(default=None, description="A dodge_windows.json to use")
    world_model_danger_penalty: float | None = Field(
        default=None, le=0, description="Coefficient on the predicted hit probability (-1)"
    )
    world_model_danger_threshold: Share | None = Field(
        default=None, description="The hit probability above which that applies (0.3)"
    )
    world_model_dodge_bonus: float | None = Field(
        default=None, ge=0, description="Coefficient on a press's cut in that probability (1)"
    )
    world_model_dodge_benefit_threshold: Share | None = Field(
        default=None, description="The cut above which that applies (0.05)"
    )
    world_model: str | None = Field(default=None, description="A world model's folder to use")
    rudder_credit_scale: float | None = Field(
        default=None, ge=0, description="How much of a hit's penalty moves earlier (1)"
    )
    rudder_update_freq: PositiveInt | None = Field(
        default=None, description="Rollouts between refits of RUDDER (never)"
    )
    rudder_model: str | None = Field(default=None, description="A RUDDER model's folder to use")

    @classmethod
    def presets(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        live, init, penalty = (settings.get(key) for key in ("live", "init", "dodge_penalty"))
        is_mild = isinstance(penalty, int | float) and penalty > FINAL_DODGE_PENALTY
        layers = [
            cls.DEFAULTS,
            init and cls.INIT_DEFAULTS,
            live and LIVE,
            live and init and LIVE_FINE_TUNING,
            # A reward that leaves its default schedule nothing to anneal is constant.
            is_mild and {"final_dodge_penalty": None},
            settings.get("damage_reward") == 0 and {"final_damage_reward": None},
        ]
        return {key: value for layer in layers if layer for key, value in layer.items()}

    @property
    def own_code(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.network, self.reward_function, *self.extra_observations)))

    @property
    def may_be_recurrent(self) -> bool:
        return bool(self.lstm_sizes or self.network)

    @property
    def tunable_keys(self) -> tuple[str, ...]:
        if self.live or any(map(self.uses, SHAPERS)):  # A shaper is built from the config.
            return ()
        weights = (x for x in RewardTerms.model_fields if x.endswith(("_penalty", "_reward")))
        return *super().tunable_keys, *(x for x in weights if getattr(self, x) is not None)

    def uses(self, shaper: str) -> bool:
        """Any key that starts with a shaper's name turns it on, unless it is 0."""
        return any(value for key, value in self if key.startswith(shaper))

    def shaping(self, key: str) -> float:
        return USUAL_SHAPING[key] if getattr(self, key) is None else getattr(self, key)

    @property
    def included(self) -> dict[str, Any]:
        return self.model_dump(include={"include_flagged", "include_simulated"})
