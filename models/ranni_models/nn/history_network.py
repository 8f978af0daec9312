"""The network of clones and vision models: it encodes each row, and reads the last few rows."""

from typing import Annotated, Any, Literal, NamedTuple, Self

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field, model_validator

from ranni_models.nn.layers import embed
from ranni_models.nn.observation import Observation
from ranni_models.nn.train import OptimiserConfig

PATCH = 4
ATTENTION_HEADS, ATTENTION_LAYERS = 4, 2
Side = Annotated[int, Field(ge=16, le=1024, multiple_of=PATCH)]


class HistoryConfig(OptimiserConfig):
    inputs: Literal["state", "frames", "both"] = "state"
    temporal: Literal["stack", "gru", "transformer"] = "stack"
    history_steps: int = Field(default=1, ge=1, le=64)
    width: int = Field(default=64, ge=4, le=1024, multiple_of=ATTENTION_HEADS)
    frame_size: tuple[Side, Side] = (96, 56)
    batch_windows: int = Field(default=64, ge=1, le=4096)
    window_steps: int = Field(default=8, ge=1, le=256)  # rows with a loss in each subsequence

    @model_validator(mode="after")
    def _check_batch(self) -> Self:
        rows = self.batch_windows * (self.window_steps + self.history_steps)
        if self.uses_frames and rows * self.frame_size[0] * self.frame_size[1] > 2**27:
            raise ValueError("a batch holds at most 134 million pixels: lower batch_windows")
        return self

    @property
    def uses_frames(self) -> bool:
        return self.inputs != "state"

    @property
    def uses_state(self) -> bool:
        return self.inputs != "frames"


class Inputs(NamedTuple):
    """None where the network does not use it."""

    state: Observation | None
    frames: Any  # RGB bytes, [..., height, width, 3]


class _RowEncoder(nn.Module):
    width: int
    token_count: int

    @nn.compact
    def __call__(self, inputs: Inputs) -> Array:
        parts = []
        if inputs.state is not None:
            parts.append(embed(self, inputs.state, self.width, self.token_count))
        if inputs.frames is not None:
            *rows, height, width, _ = inputs.frames.shape
            # The first convolution has a stride equal to its kernel size, so it is one matmul.
            patches = inputs.frames.reshape(-1, height // PATCH, PATCH, width // PATCH, PATCH * 3)
            patches = patches.swapaxes(2, 3).reshape(
                -1, height // PATCH, width // PATCH, 3 * PATCH**2
            )
            hidden = nn.relu(nn.Dense(24)(patches / 64 - 1.5))
            for channels in (32, 48):
                hidden = nn.relu(nn.Conv(channels, (3, 3), strides=2)(hidden))
            parts.append(nn.LayerNorm()(nn.Dense(self.width)(hidden.reshape(*rows, -1))))
        return nn.relu(sum(parts[1:], parts[0]))


class _Reader(nn.Module):
    config: HistoryConfig
    output_count: int

    @nn.compact
    def __call__(self, history: Array) -> Array:
        """From [..., history step, width], oldest first."""
        width = self.config.width
        if self.config.temporal == "stack":
            hidden = history.reshape(*history.shape[:-2], -1)
        elif self.config.temporal == "gru":
            hidden = jnp.asarray(nn.RNN(nn.GRUCell(width))(history))[..., -1, :]
        else:
            hidden = history + self.param("places", nn.initializers.normal(0.1), history.shape[-2:])
            causal = np.tri(history.shape[-2], dtype=bool)
            for _ in range(ATTENTION_LAYERS):
                hidden += nn.MultiHeadAttention(ATTENTION_HEADS)(
                    nn.LayerNorm()(hidden), mask=causal
                )
                hidden += nn.Dense(width)(nn.relu(nn.Dense(2 * width)(nn.LayerNorm()(hidden))))
            hidden = hidden[..., -1, :]
        hidden = nn.relu(nn.Dense(2 * width)(hidden))
        return nn.Dense(self.output_count, kernel_init=nn.initializers.zeros)(hidden)


class HistoryNetwork(nn.Module):
    config: HistoryConfig
    token_count: int
    output_count: int

    def setup(self) -> None:
        self.encoder = _RowEncoder(self.config.width, self.token_count)
        self.reader = _Reader(self.config, self.output_count)

    def __call__(self, inputs: Inputs, step: Array) -> Array:
        """From [batch, time] inputs, outputs for all but the first `history_steps - 1` rows.

        `step` is each such row's step in its episode. History from before an episode is zeros.
        """
        lags = np.arange(self.config.history_steps)
        history = self.encoder(inputs)[:, np.arange(step.shape[1])[:, None] + lags]
        return self.reader(history * (step[..., None] >= lags[::-1])[..., None])

    def advance(self, history: Array, inputs: Inputs) -> tuple[Array, Array]:
        """Like `__call__`, for one row at a time. `history` starts as zeros."""
        history = jnp.concatenate([history[1:], self.encoder(inputs)[None]])
        return history, self.reader(history)
