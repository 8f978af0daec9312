"""Training settings. Keys that Project Ranni's trainer has keep its names and meanings."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from ranni_datasets.game.profile import Character
from ranni_datasets.splits import FOLDS
from ranni_datasets.util.files import Document
from ranni_rl.duel.settings import DuelSettings
from ranni_rl.presets import presets_for
from ranni_rl.rewards import RewardTerms
from ranni_rl.tasks.udp.settings import UdpSettings

MAX_ROLLOUT_STEPS = 2**22
# Upstream's values, which a shaper that is on takes for the keys left out.
USUAL_SHAPING = {
    "dodge_window_reward": 2.0,
    "world_model_danger_penalty": -1.0,
    "world_model_danger_threshold": 0.3,
    "world_model_dodge_bonus": 1.0,
    "world_model_dodge_benefit_threshold": 0.05,
    "rudder_credit_scale": 1.0,
}

Share = Annotated[float, Field(ge=0, le=1)]
Width = Annotated[int, Field(ge=1, le=4096)]


class PpoConfig(Document):
    seed: int = Field(
        default=42, ge=0, lt=2**31, description="Seed of the weights, the play and the updates"
    )
    total_timesteps: PositiveInt = Field(
        default=12_000_000, le=10**12, description="Rounded up to whole rollouts"
    )
    num_envs: PositiveInt = Field(default=512, description="Environments played side by side")
    num_shards: PositiveInt | None = Field(
        default=None,
        description="Parts that they are split in; null is one for each device, and at least 2",
    )
    num_steps: PositiveInt = Field(default=64, description="Steps of each environment in a rollout")
    update_epochs: PositiveInt = Field(default=2, description="Passes over each rollout")
    num_minibatches: PositiveInt = Field(default=8, description="Gradient steps in each pass")
    learning_rate: PositiveFloat = Field(default=6e-3, description="Adam's step size")
    anneal_lr: bool = Field(default=True, description="Lower the step size linearly to zero")
    gamma: Share = Field(default=0.9, description="Discount")
    gae_lambda: Share = Field(default=0.9, description="Decay of the advantage estimate")
    clip_eps: PositiveFloat = Field(default=0.2, description="PPO's clipping range")
    clip_vloss: bool = Field(default=False, description="Clip the value loss by clip_eps too")
    ent_coef: NonNegativeFloat = Field(default=0.3, description="Weight of the entropy bonus")
    anneal_ent: bool = Field(default=True, description="Lower the entropy bonus linearly to zero")
    initial_key_prob: float = Field(
        default=0.1, gt=0, lt=1, description="The untrained policy's press rate"
    )
    vf_coef: NonNegativeFloat = Field(default=0.5, description="Weight of the value loss")
    max_grad_norm: PositiveFloat = Field(
        default=0.5, description="Limit on the gradient's global norm"
    )
    hidden_sizes: tuple[Width, ...] = Field(
        default=(64, 64), min_length=1, max_length=16, description="Widths of the hidden layers"
    )
    activation: Literal["relu", "tanh"] = Field(default="relu", description="Of the hidden layers")
    shared_trunk: bool = Field(
        default=True, description="One network under both the actor and the critic"
    )
    mixed_precision: bool = Field(
        default=False, description="In updates, multiply between hidden layers in bfloat16"
    )

    lstm_sizes: tuple[Width, ...] = Field(
        default=(), max_length=4, description="Widths of LSTM layers after the hidden ones"
    )
    sequence_steps: PositiveInt = Field(
        default=16, description="With an LSTM, how far back gradients flow"
    )

    @property
    def sequences(self) -> int:
        """How many pieces a rollout is dealt out in."""
        return self.rollout_steps // (self.sequence_steps if self.lstm_sizes else 1)

    @property
    def rollout_steps(self) -> int:
        return self.num_envs * self.num_steps

    @property
    def iterations(self) -> int:
        return -(-self.total_timesteps // self.rollout_steps)

    @model_validator(mode="after")
    def _check_rollout(self) -> Self:
        if self.lstm_sizes and self.num_steps % self.sequence_steps:
            raise ValueError("sequence_steps must divide num_steps")
        if self.sequences % self.num_minibatches:
            pieces = "num_envs x num_steps" + " / sequence_steps" * bool(self.lstm_sizes)
            raise ValueError(f"num_minibatches must divide {pieces}")
        if self.rollout_steps > MAX_ROLLOUT_STEPS:
            raise ValueError(f"num_envs x num_steps must be at most {MAX_ROLLOUT_STEPS:,}")
        return self


class TrainConfig(UdpSettings, DuelSettings, RewardTerms, PpoConfig):
    task: Literal["dodge", "move", "fight", "duel", "udp"] = Field(
        default="dodge", description="What to learn. Each has its own defaults for the other keys"
    )
    live: bool = Field(
        default=False, description="Learn in the game and not the twin; --host sets it"
    )
    correct_timing: bool = Field(
        default=True, description="Time the live game first, as `rl play` does"
    )
    init: str | None = Field(default=None, description="A run or a clone to start from")
    character: str | Character = Field(
        default="recorded", description="A preset of the profile, or its keys in full"
    )
    late_release_prob: Share = Field(
        default=0.1, description="Chance in training that the key comes up a step late"
    )
    episode_steps: PositiveInt = Field(
        default=24, le=10**9, description="The longest training episode"
    )
    test_fold: Annotated[int, Field(ge=0, lt=FOLDS)] | None = Field(
        default=0, description="The fifth of the episodes kept for the verdict; null trains on all"
    )
    include_flagged: bool = Field(default=False, description="Fit the twin to flagged episodes too")
    include_simulated: bool = Field(
        default=False, description="Fit it to simulated ones beside real ones"
    )
    save_freq: PositiveInt = Field(default=10, description="Rollouts between checkpoints")
    dodge_window_reward: float | None = Field(
        default=None, ge=0, description="Pay for a tap at a window's best step (2)"
    )
    dodge_window_model: str | None = Field(default=None, description="A dodge_windows.json to use")
    world_model_danger_penalty: float | None = Field(
        default=None, le=0, description="Times the chance of a hit ahead (-1)"
    )
    world_model_danger_threshold: Share | None = Field(
        default=None, description="The chance above which that is charged (0.3)"
    )
    world_model_dodge_bonus: float | None = Field(
        default=None, ge=0, description="Times the chance that a press removes (1)"
    )
    world_model_dodge_benefit_threshold: Share | None = Field(
        default=None, description="The benefit above which that is paid (0.05)"
    )
    world_model: str | None = Field(default=None, description="A world model's folder to use")
    rudder_credit_scale: float | None = Field(
        default=None, ge=0, description="How much of a hit's penalty moves earlier (1)"
    )
    rudder_update_freq: PositiveInt | None = Field(
        default=None, description="Rollouts between refits of RUDDER (never)"
    )
    rudder_model: str | None = Field(default=None, description="A RUDDER model's folder to use")

    @model_validator(mode="before")
    @classmethod
    def _fill_presets(cls, settings: Any) -> Any:
        return presets_for(settings) | settings if isinstance(settings, dict) else settings

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        if (self.live or self.task == "udp") and self.num_envs != 1:
            raise ValueError("a live game is one environment, so num_envs must be 1")
        if self.live and self.task == "duel":
            raise ValueError("the duel has no live game, so leave out --host")
        if self.init and not self.has_twin:
            raise ValueError("init is for the dodge, move and fight tasks")
        if self.lstm_sizes and self.task != "udp":
            raise ValueError("lstm_sizes is for the udp task; the others observe their own history")
        return self

    @property
    def has_twin(self) -> bool:
        return self.task in ("dodge", "move", "fight")

    def defaults(self) -> dict[str, Any]:
        """What each key would be, had it been left out of this config."""
        return TrainConfig().model_dump() | presets_for(dict(self))

    def uses(self, shaper: str) -> bool:
        """Any key that starts with a shaper's name turns it on, unless it is 0."""
        return any(value for key, value in self if key.startswith(shaper))

    def shaping(self, key: str) -> float:
        return USUAL_SHAPING[key] if getattr(self, key) is None else getattr(self, key)

    @property
    def included(self) -> dict[str, Any]:
        return self.model_dump(include={"include_flagged", "include_simulated"})


def with_settings(base: TrainConfig, settings: Mapping[str, Any]) -> TrainConfig:
    return TrainConfig.parse(base.model_dump() | dict(settings), "The config")
