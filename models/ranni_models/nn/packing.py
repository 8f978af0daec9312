"""Running a recurrence along many episodes at once, whatever their lengths."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

TILE_ROWS, TILE_LANES = 2**13, 128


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


def run_tiles(
    advance: Callable, initial_state: Callable[[int], Any], step: Any, inputs: Any
) -> Any:
    """The outputs, by row, of `advance(state, inputs, first) -> (state, outputs)` on [time, lane].

    It is called on small tiles of one shape, so it compiles once however long the episodes are.
    """
    # Lanes of several episodes each come out about equally long, and need little padding.
    lanes = min(1 << (max(len(step) // (4 * int(step.max() + 1)), 1).bit_length() - 1), TILE_LANES)
    starts = np.flatnonzero(step == 0)
    starts = starts[starts.searchsorted(np.arange(lanes) * len(step) // lanes)]
    ends, state, by_row = np.append(starts[1:], len(step)), initial_state(lanes), None
    longest = int((ends - starts).max())
    tile_steps = min(TILE_ROWS // lanes, 1 << (longest - 1).bit_length())
    for time in range(0, longest, tile_steps):
        rows = starts + time + np.arange(tile_steps)[:, None]
        filled, rows = rows < ends, rows.clip(max=len(step) - 1)
        state, outputs = advance(state, jax.tree.map(itemgetter(rows), inputs), step[rows] == 0)
        outputs = jax.device_get(outputs)
        if by_row is None:
            by_row = jax.tree.map(lambda x: np.empty((len(step), *x.shape[2:]), x.dtype), outputs)
        for column, tile in zip(jax.tree.leaves(by_row), jax.tree.leaves(outputs), strict=True):
            column[rows[filled]] = tile[filled]
    return by_row


def select(condition: jax.Array, if_true: Any, if_false: Any) -> Any:
    """`jnp.where` over two like trees, for one scalar condition."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def scan_episodes(step: Callable, initial: Any, states: Any, inputs: Any, first: Any) -> Any:
    """Scan `step(state, input) -> (state, output)` down each lane, from `initial` at each `first`.

    Takes and returns each lane's state, before the outputs.
    """

    def restarting(state: Any, row: tuple[jax.Array, Any]) -> Any:
        return step(select(row[0], initial, state), row[1])

    return jax.vmap(partial(jax.lax.scan, restarting), (0, 1), (0, 1))(states, (first, inputs))


def in_each_lane(state: Any, lanes: int) -> Any:
    return jax.tree.map(lambda x: np.broadcast_to(x, (lanes, *np.shape(x))), state)
