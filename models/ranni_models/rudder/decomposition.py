"""Return decomposition on any sequence that is cut into segments. Arrays are [time, batch].

An LSTM predicts a segment's return at every step. A step's credit is the change in that prediction,
and the remaining error is credited to the segment's last step, so credits sum to the return.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.nn.layers import embed, recur
from ranni_models.nn.observation import Observation


class Segments(NamedTuple):
    inputs: Observation  # with the action, and nothing that shows the outcome
    reward: Any
    begins: Any
    undecided: Any  # after this step, the segment's return may still change


class Carry(NamedTuple):
    state: Any
    earned: Array


class Decomposer(nn.Module):
    width: int
    token_count: int

    @nn.compact
    def __call__(self, state: Any, inputs: Observation, begins: Any) -> tuple[Any, Array]:
        seen = nn.relu(embed(self, inputs, self.width, self.token_count))
        state, remembered = recur(nn.OptimizedLSTMCell(self.width), state, seen, begins)
        return state, nn.Dense(1, kernel_init=nn.initializers.zeros)(remembered)[..., 0]

    def initial_carry(self, batch_size: int) -> Carry:
        return Carry((jnp.zeros((batch_size, self.width)),) * 2, jnp.zeros(batch_size))


def expected_return_to_go(
    network: Decomposer, params: Any, carry: Carry, segments: Segments
) -> tuple[Carry, Array]:
    """After each step, the predicted return less what has been earned; 0 once it is decided."""
    outputs: Any = network.apply(params, carry.state, segments.inputs, segments.begins)

    def earn(before: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        earned = before * ~row[1] + row[0]
        return earned, earned

    last, earned = jax.lax.scan(earn, carry.earned, (segments.reward, segments.begins))
    return Carry(outputs[0], last), (outputs[1] - earned) * segments.undecided


def credits(reward: np.ndarray, to_go: np.ndarray) -> np.ndarray:
    """`to_go` is from `expected_return_to_go`."""
    return reward + np.diff(to_go, axis=0, prepend=np.float32(0))


def decomposition_loss(
    network: Decomposer, params: Any, segments: Segments, first: Array, known: Any = True
) -> Array:
    """Squared error at every `known`, undecided step of the segments that lie within the inputs."""
    segments = segments._replace(begins=segments.begins | first)
    _, predicted = expected_return_to_go(
        network, params, network.initial_carry(first.shape[1]), segments
    )

    def look_back(later: tuple[Array, Array], row: tuple[Array, ...]) -> tuple[Any, Any]:
        reward, begins, undecided, first = row
        to_come, seen_to_end = later[0] * undecided, later[1] | ~undecided
        return ((to_come + reward) * ~begins, (seen_to_end | begins) & ~first), (
            to_come,
            seen_to_end,
        )

    nothing = jnp.zeros(first.shape[1]), jnp.zeros(first.shape[1], bool)
    rows = segments.reward, segments.begins, segments.undecided, first
    to_come, seen_to_end = jax.lax.scan(look_back, nothing, rows, reverse=True)[1]
    whole = seen_to_end & (jnp.cumsum(segments.begins, axis=0) > 0)
    return ((predicted - to_come) ** 2 * (whole & known)).mean()
