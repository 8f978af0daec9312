"""Sampling sequences of consecutive steps. Columns are loaded once, and a batch is one gather."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ranni_datasets.episodes.episode import NUMERIC_COLUMNS
from ranni_datasets.errors import RanniError
from ranni_datasets.storage.manifest import Shard
from ranni_datasets.storage.shards import read_table
from ranni_datasets.storage.store import Store


class SequenceSampler(NamedTuple):
    columns: dict[str, np.ndarray]
    steps: int
    span_starts: np.ndarray  # the first row of each span of usable rows that is long enough
    sequences_before: np.ndarray  # how many fit in all earlier spans; the last entry is the total

    def batches(self, batch_size: int, seed: int) -> Iterator[dict[str, np.ndarray]]:
        rng = np.random.default_rng(seed)
        while True:
            drawn = rng.integers(self.sequences_before[-1], size=batch_size)
            span = self.sequences_before.searchsorted(drawn, side="right") - 1
            first = self.span_starts[span] + drawn - self.sequences_before[span]
            rows = first[:, None] + np.arange(self.steps)
            yield {name: values[rows] for name, values in self.columns.items()}


def load_sequences(
    store: Store,
    shards: Sequence[Shard],
    columns: Sequence[str],
    steps: int,
    episode_ids: Collection[str],
    include_flagged: bool,
) -> SequenceSampler:
    if steps < 1 or not columns or not set(columns) <= set(NUMERIC_COLUMNS):
        raise RanniError(f"Ask for a step or more, of columns among: {', '.join(NUMERIC_COLUMNS)}.")
    episodes = pa.concat_tables(
        read_table(store, shard, "episodes", ["episode_id", "steps"]) for shard in shards
    )
    lengths = episodes["steps"].to_numpy()
    usable = np.repeat(np.isin(episodes["episode_id"].to_pylist(), list(episode_ids)), lengths)
    arrays, start = {}, 0
    for shard in shards:
        table = read_table(store, shard, "steps", [*dict.fromkeys(columns), "flags"])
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
    if not (fits := counts > 0).any():
        raise RanniError(
            f"The dataset has no {steps} clean rows in a row with all of {', '.join(columns)}. "
            "Ask for fewer steps or columns."
        )
    return SequenceSampler(arrays, steps, bounds[:-1][fits], np.cumsum([0, *counts[fits]]))
