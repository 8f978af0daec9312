"""Running a recurrence along many episodes at once, whatever their lengths."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np


class Lanes(NamedTuple):
    """Whole episodes laid end to end in a grid of [time, lane]."""

    rows: np.ndarray  # the row in each place; padding repeats row 0
    filled: np.ndarray
    first: np.ndarray

    def to_rows(self, grid: Any) -> np.ndarray:
        """From [time, lane, ...] back to [row, ...]."""
        return np.asarray(grid).swapaxes(0, 1)[self.filled.T]


def pack_lanes(step: np.ndarray) -> Lanes:
    """`step` is the column of that name, with each episode's rows together and in order."""
    starts = np.flatnonzero(step == 0)
    longest = int(step.max()) + 1
    lane_starts = starts[np.unique(starts // longest, return_index=True)[1]]
    lengths = np.diff(lane_starts, append=len(step))
    time = np.arange(lengths.max())[:, None]
    filled = time < lengths
    rows = np.where(filled, lane_starts + time, 0)
    return Lanes(rows, filled, step[rows] == 0)


def select(condition: jax.Array, if_true: Any, if_false: Any) -> Any:
    """`jnp.where` over two like trees, for one scalar condition."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def scan_episodes(step: Callable, initial: Any, first: Any, inputs: Any) -> Any:
    """Scan `step(state, input) -> (state, output)` down each lane, anew at every `first`."""

    def restarting(state: Any, row: tuple[jax.Array, Any]) -> Any:
        return step(select(row[0], initial, state), row[1])

    def lane(*rows: Any) -> Any:
        return jax.lax.scan(restarting, initial, rows)[1]

    return jax.vmap(lane, in_axes=1, out_axes=1)(first, inputs)
