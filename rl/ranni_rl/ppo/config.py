"""The settings of PPO, and of its default network."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from ranni_datasets.util.files import Document

MAX_ROLLOUT_STEPS = 2**22
# Numbers that change no shape or branch of the compiled program.
TUNABLE_KEYS = (
    *("learning_rate", "gamma", "gae_lambda", "clip_eps"),
    *("ent_coef", "vf_coef", "max_grad_norm"),
)

Share = Annotated[float, Field(ge=0, le=1)]
Width = Annotated[int, Field(ge=1, le=4096)]


class PpoConfig(Document):
    seed: int = Field(
        default=42, ge=0, lt=2**31, description="Seed of the params, rollouts and minibatches"
    )
    total_timesteps: PositiveInt = Field(
        default=12_000_000, le=10**12, description="Rounded up to whole rollouts"
    )
    num_envs: PositiveInt = Field(default=512, description="Environments played side by side")
    num_shards: PositiveInt | None = Field(
        default=None,
        description="Groups of environments, one to a device; null is every device, and at least 2",
    )
    num_steps: PositiveInt = Field(default=64, description="Steps of each environment in a rollout")
    update_epochs: PositiveInt = Field(default=2, description="Passes over each rollout")
    num_minibatches: PositiveInt = Field(default=8, description="Gradient steps in each pass")
    learning_rate: PositiveFloat = Field(default=6e-3, description="Adam's step size")
    anneal_lr: bool = Field(default=True, description="Lower the step size linearly to zero")
    gamma: Share = Field(default=0.9, description="Discount")
    gae_lambda: Share = Field(default=0.9, description="GAE's lambda")
    clip_eps: PositiveFloat = Field(default=0.2, description="PPO's clipping range")
    clip_vloss: bool = Field(default=False, description="Clip the value loss by clip_eps too")
    ent_coef: NonNegativeFloat = Field(default=0.3, description="Weight of the entropy bonus")
    anneal_ent: bool = Field(default=True, description="Lower the entropy bonus linearly to zero")
    vf_coef: NonNegativeFloat = Field(default=0.5, description="Weight of the value loss")
    max_grad_norm: PositiveFloat = Field(
        default=0.5, description="Limit on the gradient's global norm"
    )
    sequence_steps: PositiveInt = Field(
        default=16, description="With a recurrent network, how far back gradients flow"
    )

    @property
    def rollout_steps(self) -> int:
        return self.num_envs * self.num_steps

    @property
    def iterations(self) -> int:
        return -(-self.total_timesteps // self.rollout_steps)

    def sample_count(self, recurrent: bool) -> int:
        """How many steps, or sequences of them, a rollout gives its minibatches."""
        if recurrent and self.num_steps % self.sequence_steps:
            raise ValueError("sequence_steps must divide num_steps")
        count = self.rollout_steps // (self.sequence_steps if recurrent else 1)
        if count % self.num_minibatches:
            samples = "num_envs x num_steps" + " / sequence_steps" * recurrent
            raise ValueError(f"num_minibatches must divide {samples}")
        return count

    @model_validator(mode="after")
    def _check_rollout(self) -> Self:
        if self.rollout_steps > MAX_ROLLOUT_STEPS:
            raise ValueError(f"num_envs x num_steps must be at most {MAX_ROLLOUT_STEPS:,}")
        return self


class NetworkConfig(Document):
    hidden_sizes: tuple[Width, ...] = Field(
        default=(64, 64), min_length=1, max_length=16, description="Widths of the hidden layers"
    )
    activation: Literal["relu", "tanh"] = Field(
        default="relu", description="The hidden layers' activation"
    )
    shared_trunk: bool = Field(
        default=True, description="One network under both the actor and the critic"
    )
    mixed_precision: bool = Field(
        default=False, description="In updates, multiply between hidden layers in bfloat16"
    )
    lstm_sizes: tuple[Width, ...] = Field(
        default=(), max_length=4, description="Widths of LSTM layers after the hidden ones"
    )
    initial_key_prob: float = Field(
        default=0.1,
        gt=0,
        lt=1,
        description="The untrained policy's probability of pressing each key",
    )
