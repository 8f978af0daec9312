"""Sampling windows of consecutive steps. Columns are loaded once, and a batch is one gather."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ranni_datasets.episodes.episode import NUMERIC_COLUMNS
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision
from ranni_datasets.selection import clean_episodes
from ranni_datasets.storage.shards import read_table


class WindowSource(NamedTuple):
    columns: dict[str, np.ndarray]
    steps: int
    stretch_starts: np.ndarray  # of the unbroken stretches of rows that can hold a window
    windows_before: np.ndarray  # in earlier stretches, and lastly in all

    def batches(self, batch_size: int, seed: int) -> Iterator[dict[str, np.ndarray]]:
        rng = np.random.default_rng(seed)
        while True:
            window = rng.integers(self.windows_before[-1], size=batch_size)
            stretch = self.windows_before.searchsorted(window, side="right") - 1
            first = self.stretch_starts[stretch] + window - self.windows_before[stretch]
            rows = first[:, None] + np.arange(self.steps)
            yield {name: values[rows] for name, values in self.columns.items()}


def load_windows(
    revision: Revision,
    columns: Sequence[str],
    steps: int,
    episode_ids: Collection[str] | None,
    include_flagged: bool,
) -> WindowSource:
    if steps < 1 or not columns or not set(columns) <= set(NUMERIC_COLUMNS):
        raise RanniError(f"A window needs a step or more, of: {', '.join(NUMERIC_COLUMNS)}.")
    if episode_ids is None:
        episode_ids = clean_episodes(revision, include_flagged=include_flagged).ids
    episodes = revision.arrow("episodes", ["episode_id", "steps", "flagged_steps"])
    lengths = episodes["steps"].to_numpy()
    usable = np.repeat(np.isin(episodes["episode_id"].to_pylist(), list(episode_ids)), lengths)
    arrays, start = {}, 0
    for shard in revision.manifest.shards:
        table = read_table(revision.store, shard, "steps", [*dict.fromkeys(columns), "flags"])
        rows = slice(start, start := start + len(table))
        if not include_flagged:
            usable[rows] &= pc.call_function("list_value_length", [table["flags"]]).to_numpy() == 0
        for name in columns:
            column = table[name]
            if column.null_count:
                usable[rows] &= column.is_valid().to_numpy()
                column = column.fill_null(pa.scalar(0).cast(column.type))
            values = column.to_numpy()
            if name not in arrays:
                arrays[name] = np.empty(len(usable), values.dtype)
            arrays[name][rows] = values
    bounds = np.union1d([0, *lengths.cumsum()], np.flatnonzero(usable[1:] != usable[:-1]) + 1)
    counts = np.where(usable[bounds[:-1]], np.diff(bounds) - steps + 1, 0)
    if not (counts > 0).any():
        raise RanniError(
            f"{revision} has no {steps} clean rows in a row with all of {', '.join(columns)}. "
            "Ask for fewer steps or columns."
        )
    return WindowSource(arrays, steps, bounds[:-1][counts > 0], np.cumsum([0, *counts[counts > 0]]))
