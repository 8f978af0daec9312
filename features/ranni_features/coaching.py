"""Why each attack hit a player: were they early, late, or did they not roll at all?"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ranni_datasets.errors import DamagedDataError, RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.schema import SIMULATED
from ranni_datasets.selection import IS_RANDOM, all_episodes, clean_episodes
from ranni_datasets.storage.store import Workspace
from ranni_datasets.util.spans import true_spans
from ranni_features.best_windows import best_windows, window_sources
from ranni_features.fights import Fights, load_fights
from ranni_features.names import with_names
from ranni_features.runs import ROLLING
from ranni_features.tables import STRIKE
from ranni_features.windows import Windows

STRIKE_REACH_S = 0.3  # a hit this near a strike's usual time is that strike's
ATTEMPT_S = (0.6, 0.35)  # a press up to this long before or after a window was meant for it
MAX_TAP_S = 0.38  # a longer press sprints
TIMINGS = ("early", "late", "on_time", "no_roll", "unknown")
_KEYS = {"boss_anim_id": pl.Int64, "strike": pl.Int64, "press_best_s": pl.Float64}
_COUNTS = dict.fromkeys(("swings", "swings_hit", "hits", *TIMINGS), pl.Int64)
_SUMS = dict.fromkeys(("damage", "early_by_s", "late_by_s"), pl.Float64)


class _Presses(NamedTuple):
    """Each field holds row numbers of one batch, in order."""

    taps: np.ndarray  # the last row of each short press: the roll starts when the key comes up
    unknown: np.ndarray
    episode_bounds: np.ndarray  # each episode's first row, then the end of the last


def coach(
    dataset: str | Revision, windows: Windows | None = None, workspace: Workspace = None
) -> pl.DataFrame:
    """For each strike: how often it came and hit, and those hits by the timing of the press.

    Every hit of the dataset is in one row. Hits that cannot be timed have no `strike`, count as
    `unknown`, and have the reason in `basis`. `windows` defaults to the measured ones.
    `early_by_s` and `late_by_s` are those presses' mean distance from the best moment.
    """
    return review(players_fights(open_dataset(dataset, workspace)), windows)


def review(fights: Fights, windows: Windows | pl.DataFrame | None = None) -> pl.DataFrame:
    """`coach`'s table. `windows` may also be what `best_windows` returns."""
    if not isinstance(windows, pl.DataFrame):
        windows = best_windows({"given": windows} if windows else window_sources(fights))
    rows = [row for batch in fights.batches() for row in _review_batch(batch, windows, fights)]
    means = {f"{x}_by_s": (pl.col(f"{x}_by_s") / pl.col(x)).round(2) for x in ("early", "late")}
    rows += _left_out(fights, reviewed_hits=sum(row["hits"] for row in rows))
    return (
        pl.DataFrame(rows, _KEYS | _COUNTS | _SUMS | {"basis": pl.String})
        .group_by(*_KEYS, "basis")
        .sum()
        .filter(pl.col("swings") + pl.col("hits") > 0)
        .with_columns(swings=pl.when(pl.col("strike").is_not_null()).then("swings"))
        .with_columns(hit_share=(pl.col("swings_hit") / pl.col("swings")).round(2))
        .with_columns(**{name: mean.fill_nan(None) for name, mean in means.items()})
        .with_columns(damage=pl.when(pl.col("boss_anim_id").is_not_null()).then("damage"))
        .select(*_KEYS, "swings", "hits", "hit_share", *TIMINGS, "basis", *_SUMS)
        .sort(pl.col("strike").is_not_null(), "hits", *STRIKE, "basis", descending=True)
        .pipe(with_names, fights.profile)
    )


def players_fights(revision: Revision) -> Fights:
    """The episodes to coach. Random play is used only if there is nothing else."""
    episodes = clean_episodes(revision).where(pl.col("hits").is_not_null())
    try:
        return load_fights(episodes.preferring(~IS_RANDOM))
    except DamagedDataError:
        raise
    except RanniError:  # Videos show no presses, and may lack animations or be at another rate.
        with_presses = episodes.preferring(pl.col("presses").is_not_null())
        return load_fights(with_presses.preferring(~IS_RANDOM))


def _review_batch(
    batch: pl.DataFrame, windows: pl.DataFrame, fights: Fights
) -> list[dict[str, Any]]:
    """A row for each window, and one for each animation's hits that lie near no window."""
    presses, step_hz = _presses(batch, fights), fights.step_hz
    rows = _nearest_strikes(batch, windows, step_hz)
    by_strike = rows.partition_by(STRIKE, as_dict=True)
    reviewed = []
    for window in windows.to_dicts():
        if (near := by_strike.get((window["boss_anim_id"], window["strike"]))) is not None:
            hits = near.filter("hit")
            sums = defaultdict[str, float](int, damage=float(hits["damage_taken"].sum()))
            for move_start in hits["move_start"]:
                timing, off_by_s = _timing(window, move_start, presses, step_hz)
                sums[timing] += 1
                sums[f"{timing}_by_s"] += off_by_s
            swings, swings_hit = (x["move_start"].n_unique() for x in (near, hits))
            counts = {"swings": swings, "swings_hit": swings_hit, "hits": len(hits)}
            reviewed.append(window | counts | sums)
    strays = rows.filter("hit", pl.col("strike").is_null()).group_by("boss_anim_id")
    return reviewed + [
        _unjudged(hits, "no window") | {"boss_anim_id": id, "damage": damage}
        for id, hits, damage in strays.agg(pl.len(), pl.col("damage_taken").sum()).iter_rows()
    ]


def _nearest_strikes(batch: pl.DataFrame, windows: pl.DataFrame, step_hz: float) -> pl.DataFrame:
    """The unflagged rows, each with the `strike` that it is near, if any."""
    rows = batch.with_columns(
        pl.col("boss_anim_id").cast(pl.Int64),
        move_start=pl.int_range(pl.len()) - pl.col("move_step"),
    ).filter(~pl.col("flagged"))
    cell = ["boss_anim_id", "move_step"]
    gap_s = (pl.col("move_step") / step_hz - pl.col("strike_mean_s")).abs()
    nearest = (
        rows.select(cell)
        .unique()
        .join(windows, on="boss_anim_id")
        .filter(gap_s <= STRIKE_REACH_S)
        .sort(gap_s, "strike")
        .unique(cell, keep="first")
        .select(*cell, "strike")
    )
    return rows.select(*cell, "move_start", "hit", "damage_taken").join(
        nearest, on=cell, how="left"
    )


def _presses(batch: pl.DataFrame, fights: Fights) -> _Presses:
    starts, stops = true_spans(batch["dodge"].to_numpy()).T
    taps = stops[stops - starts <= max(MAX_TAP_S * fights.step_hz, 1)] - 1
    # A batch has its unknown presses filled in, so they are read again.
    stored = fights.selection.only(batch["episode_id"].unique()).steps(["dodge"])
    stored = stored.select("episode_id", "step", logged=pl.col("dodge").is_not_null())
    rows = batch.join(stored, on=["episode_id", "step"], how="left", maintain_order="left")
    # Rolls with no press at all were made with a pad or a key that was not recorded.
    unrecorded = (pl.col("hero_state") == ROLLING).any() & ~pl.col("dodge").any()
    unread = ~pl.col("logged") | pl.col("missed")
    unknown = rows.select(pl.arg_where(unread | unrecorded.over("episode_id")))
    bounds = np.cumsum([0, *batch["episode_id"].rle().struct.field("len")])
    return _Presses(taps, unknown.to_series().to_numpy(), bounds)


def _timing(
    window: dict[str, Any], move_start: int, presses: _Presses, step_hz: float
) -> tuple[str, float]:
    """Classify a hit by the first tap near the window, and give its seconds from the best moment.

    Later taps fall inside that tap's roll.
    """
    opens = move_start + step_hz * (window["press_from_s"] - window["step_s"] / 2)
    closes = move_start + step_hz * (window["press_to_s"] + window["step_s"] / 2)
    episode = presses.episode_bounds.searchsorted(move_start, side="right")
    first_row, end_row = presses.episode_bounds[episode - 1 : episode + 1]
    start = max(opens - ATTEMPT_S[0] * step_hz, first_row)
    stop = min(closes + ATTEMPT_S[1] * step_hz, end_row)
    taps = presses.taps[slice(*presses.taps.searchsorted([start, stop]))]
    # The row after a tap counts too: if it is unknown, the tap may have been a hold.
    before, after = presses.unknown.searchsorted([start, taps[0] + 2 if len(taps) else stop])
    if after > before or (opens < first_row - 0.5 and not len(taps)):
        return "unknown", 0
    if not len(taps):
        return "no_roll", 0
    timing = "early" if taps[0] < opens else "late" if taps[0] > closes else "on_time"
    return timing, abs((taps[0] - move_start) / step_hz - window["press_best_s"])


def _left_out(fights: Fights, reviewed_hits: int) -> list[dict[str, Any]]:
    others = all_episodes(fights.selection.revision).without(fights.selection.ids).episodes
    reason = (
        pl.when(pl.col("flags").list.len() > 0)
        .then(pl.lit("flagged episode"))
        .when((pl.col("source") == SIMULATED) & (not fights.selection.simulated))
        .then(pl.lit("simulated episode"))
        .when(IS_RANDOM & fights.selection.where(IS_RANDOM).episodes.is_empty())
        .then(pl.lit("random play"))
        .otherwise(pl.lit("unusable episode"))
    )
    counts = dict(others.group_by(reason).agg(pl.col("hits").sum()).iter_rows())
    counts["unusable step"] = int(fights.selection.episodes["hits"].sum()) - reviewed_hits
    return [_unjudged(hits, reason) for reason, hits in counts.items()]


def _unjudged(hits: int, reason: str) -> dict[str, Any]:
    return {"hits": hits, "unknown": hits, "basis": reason}
