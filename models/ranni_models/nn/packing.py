"""Packing episodes of any lengths into [time, batch] arrays, and running a recurrence over them."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

CHUNK_ROWS, MAX_BATCH_SIZE = 2**13, 128


class Packed(NamedTuple):
    """[time, batch] arrays. Each sequence of the batch is whole episodes, then padding."""

    rows: np.ndarray  # row indices; padding continues into the next rows, so none repeats often
    valid: np.ndarray  # false on padding
    first: np.ndarray  # true on an episode's first row

    def unpack(self, values: Any) -> np.ndarray:
        """From [time, batch, ...] back to [row, ...]."""
        return np.asarray(values).swapaxes(0, 1)[self.valid.T]


def pack_episodes(step: np.ndarray, batch_size: int | None = None) -> Packed:
    """`step` is the column of that name, with each episode's rows together and in order."""
    batch_size = batch_size or _max_batch_size(step)
    starts = np.flatnonzero(step == 0)
    starts = starts[starts.searchsorted(np.arange(batch_size) * len(step) // batch_size)]
    lengths = np.diff(starts, append=len(step))
    time = np.arange(lengths.max())[:, None]
    rows = (starts + time) % len(step)
    return Packed(rows, time < lengths, step[rows] == 0)


def _max_batch_size(step: np.ndarray) -> int:
    return max(len(step) // int(step.max() + 1), 1)


def run_chunks(
    advance: Callable, initial_state: Callable[[int], Any], step: Any, inputs: Any
) -> Any:
    """Run `advance(state, inputs, first) -> (state, outputs)` over episodes; return outputs by row.

    It gets [time, batch] chunks of one shape, so it compiles once however long the episodes are.
    """
    # With four or more episodes each, the sequences are about equally long and need little padding.
    batch_size = min(1 << (max(_max_batch_size(step) // 4, 1).bit_length() - 1), MAX_BATCH_SIZE)
    packed, state, by_row = pack_episodes(step, batch_size), initial_state(batch_size), None
    chunk_steps = min(CHUNK_ROWS // batch_size, 1 << (len(packed.rows) - 1).bit_length())
    for start in range(0, len(packed.rows), chunk_steps):
        rows, valid, _ = (x[start : start + chunk_steps] for x in packed)
        padded = np.resize(rows, (chunk_steps, batch_size))
        state, outputs = advance(state, jax.tree.map(itemgetter(padded), inputs), step[padded] == 0)
        outputs = jax.device_get(outputs)
        if by_row is None:
            by_row = jax.tree.map(lambda x: np.empty((len(step), *x.shape[2:]), x.dtype), outputs)
        for column, chunk in zip(jax.tree.leaves(by_row), jax.tree.leaves(outputs), strict=True):
            column[rows[valid]] = chunk[: len(rows)][valid]
    return by_row


def select(condition: jax.Array, if_true: Any, if_false: Any) -> Any:
    """`jnp.where` over two pytrees of the same structure, with a scalar condition."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def scan_episodes(step: Callable, initial: Any, states: Any, inputs: Any, first: Any) -> Any:
    """Scan `step(state, input) -> (state, output)` over time, resetting to `initial` at `first`.

    `states` is [batch] and `inputs` is [time, batch]. Returns the final states and the outputs.
    """

    def resetting(state: Any, row: tuple[jax.Array, Any]) -> Any:
        return step(select(row[0], initial, state), row[1])

    return jax.vmap(partial(jax.lax.scan, resetting), (0, 1), (0, 1))(states, (first, inputs))


def broadcast_batch(state: Any, size: int) -> Any:
    return jax.tree.map(lambda x: np.broadcast_to(x, (size, *np.shape(x))), state)
