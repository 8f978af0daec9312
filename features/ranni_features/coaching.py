"""Why each attack hit a player: were they early, late, or did they not roll at all?"""

from typing import Any

import numpy as np
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import IS_RANDOM, usable_episodes
from ranni_datasets.store import Workspace
from ranni_datasets.stretches import stretches
from ranni_features.fights import load_fights
from ranni_features.windows import Windows
from ranni_features.windows_file import expert_windows

STRIKE_REACH_S = 0.3  # a hit this near a strike's usual time is that strike's
ATTEMPT_S = (0.6, 0.35)  # a press up to this long before or after a window was meant for it
MAX_TAP_S = 0.38  # a longer press sprints
VERDICTS = ("early", "late", "on_time", "no_roll")


def coach(
    dataset: str | Revision, windows: Windows | None = None, workspace: Workspace = None
) -> pl.DataFrame:
    """For each strike: how often it came and hit, and those hits by the timing of the press.

    Random play is left out if there is other. `windows` defaults to the expert's, from the profile.
    """
    fights = load_fights(usable_episodes(open_dataset(dataset, workspace)).preferring(~IS_RANDOM))
    windows = windows or expert_windows(fights.profile, fights.step_hz)
    rows = [
        _review(window, others, batch, taps, fights.step_hz, windows.step_hz)
        for batch in fights.batches()
        for taps in [_taps(batch, fights.step_hz)]
        for attack in windows.table.partition_by("boss_anim_id")
        for window, others in (
            (one, attack["strike_mean_s"].to_numpy()) for one in attack.to_dicts()
        )
    ]
    if not any(row["swings"] for row in rows):
        raise RanniError(
            "No attack in these recordings has a known window. Name some with --windows."
        )
    return (
        pl.DataFrame(rows)
        .group_by("boss_anim_id", "strike", "press_best_s", maintain_order=True)
        .sum()
        .filter(pl.col("swings") > 0)
        .insert_column(5, (pl.col("hits") / pl.col("swings")).round(2).alias("hit_share"))
        .sort("hits", "boss_anim_id", descending=True)
    )


def _taps(batch: pl.DataFrame, step_hz: float) -> np.ndarray:
    """The last row of each short press. The roll starts when the key comes up."""
    starts, stops = stretches(batch["dodge"].to_numpy()).T
    return stops[stops - starts <= MAX_TAP_S * step_hz] - 1


def _review(
    window: dict[str, Any],
    strikes_s: np.ndarray,
    batch: pl.DataFrame,
    taps: np.ndarray,
    step_hz: float,
    window_hz: float,
) -> dict[str, Any]:
    # In seconds, so that windows measured at one step rate can judge recordings at another.
    rows = batch.with_row_index("row").filter(boss_anim_id=window["boss_anim_id"])
    time_s = rows["move_step"].to_numpy() / step_hz
    gap_s = np.abs(time_s - window["strike_mean_s"])
    own = (gap_s <= STRIKE_REACH_S) & (gap_s <= np.abs(time_s[:, None] - strikes_s).min(axis=1))
    swings = (
        rows.filter(own)
        .group_by("move_run")
        .agg(
            pl.col("hit").any(), start=(pl.col("row").cast(pl.Int64) - pl.col("move_step")).first()
        )
    )
    opens_s, closes_s = (
        window["press_from_s"] - 0.5 / window_hz,
        window["press_to_s"] + 0.5 / window_hz,
    )
    verdicts = dict.fromkeys(VERDICTS, 0)
    for start in swings.filter("hit")["start"]:
        bounds = start + step_hz * np.array([opens_s - ATTEMPT_S[0], closes_s + ATTEMPT_S[1]])
        taps_s = (taps[slice(*taps.searchsorted(bounds))] - start) / step_hz
        # The first tap is the one that rolls; later ones fall inside that roll.
        first_s = taps_s[0] if len(taps_s) else None
        verdict = (
            "no_roll"
            if first_s is None
            else "early"
            if first_s < opens_s
            else "late"
            if first_s > closes_s
            else "on_time"
        )
        verdicts[verdict] += 1
    counts = {"swings": len(swings), "hits": sum(verdicts.values())}
    return (
        {key: window[key] for key in ("boss_anim_id", "strike", "press_best_s")} | counts | verdicts
    )
