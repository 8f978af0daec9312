"""Finding an attack's separate strikes from when its hits landed."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ranni_datasets.util.spans import true_spans

MIN_STRIKE_HITS = 3
VALLEY_SHARE = 0.6  # of the lower of the peaks on either side

_STRIKE_STEPS = {"boss_anim_id": pl.Int32, "strike": pl.Int32, "move_step": pl.Int32}


def strike_steps(fight: pl.DataFrame) -> pl.DataFrame:
    """One row for each `move_step` at which an animation's `strike` (from 0) can land."""
    hits = fight.filter("hit", ~pl.col("flagged")).group_by("boss_anim_id").agg("move_step")
    rows = [
        (anim_id, strike, step)
        for anim_id, steps in hits.sort("boss_anim_id").iter_rows()
        for strike, span in enumerate(split_strikes(np.bincount(steps)))
        for step in span
    ]
    return pl.DataFrame(rows, schema=_STRIKE_STEPS, orient="row")


def split_strikes(hits_by_step: np.ndarray) -> list[range]:
    """Split a histogram of hits by step into strikes, at clear valleys. Outliers are dropped."""
    # With much data, strays would otherwise join strikes that have nothing to do with each other.
    active = hits_by_step > 0.002 * hits_by_step.max(initial=0)
    spans = [span for edges in true_spans(active) for span in _cut(hits_by_step, range(*edges))]
    return [span for span in spans if hits_by_step[span].sum() >= MIN_STRIKE_HITS]


def _cut(hits_by_step: np.ndarray, span: range) -> Iterator[range]:
    hits = hits_by_step[span]
    rim = np.minimum(np.maximum.accumulate(hits), np.maximum.accumulate(hits[::-1])[::-1])
    clear = (hits < VALLEY_SHARE * rim) & (rim - hits > 2 * np.sqrt(rim + hits))
    if not clear.any():
        yield span
        return
    valley = int(np.where(clear, hits / rim, np.inf).argmin())
    cut = valley + int(hits[valley - 1] >= hits[valley + 1])  # it joins its taller neighbour
    yield from _cut(hits_by_step, span[:cut])
    yield from _cut(hits_by_step, span[cut:])
