"""Finding the steps that an imported table misses, so that a row is always one step of time."""

import numpy as np
import polars as pl

from ranni_datasets.episodes.episode import MAX_EPISODE_STEPS

# In steps. A read may be half a step late, but then the next comes sooner.
LONG_GAP, LONG_PAIR_OF_GAPS = 1.75, 2.6
_READ = ("boss_anim_id", "hero_anim_id", "hero_hp", "boss_hp", "dist_to_boss")
_UNPLACED = ("damage_taken", "damage_dealt")


def with_missed_steps(rows: pl.DataFrame) -> pl.DataFrame:
    """One episode, with a blank row for each step that its times skip. Blank rows are flagged."""
    filmed = "video_time_s" in rows and rows["video_time_s"].is_not_null().any()
    flags = pl.col("flags").fill_null("") if "flags" in rows else pl.lit("")
    marks_its_own = rows.select(flags.str.contains("missed_step").any()).item()
    if "time_s" in rows and not filmed and not marks_its_own:  # Frames have no fixed rate.
        rows = _spread(rows, _steps_apart(np.diff(rows["time_s"].to_numpy())))
    read = [x for x in _READ if x in rows and rows[x].fill_nan(None).is_not_null().any()]
    if filmed or not read:
        return rows
    blank = pl.all_horizontal(pl.col(read).fill_nan(None).is_null())
    return rows.with_columns(flags=pl.when(blank).then(flags + ",missed_step").otherwise(flags))


def _steps_apart(gaps_s: np.ndarray) -> np.ndarray:
    if len(gaps_s) < 3 or not (gaps_s > 0).all():
        return np.ones(len(gaps_s), int)
    # Even where most steps are missed, the shortest common gap is one step.
    single = gaps_s[gaps_s < LONG_GAP * np.quantile(gaps_s, 0.25)]
    gaps = gaps_s / np.median(single)
    skips = (gaps > LONG_GAP) & (gaps + np.append(gaps[1:], 1) > LONG_PAIR_OF_GAPS)
    return np.where(skips, gaps.clip(max=MAX_EPISODE_STEPS).round(), 1).astype(int)


def _spread(rows: pl.DataFrame, steps_apart: np.ndarray) -> pl.DataFrame:
    """Damage before a gap may have come at any time within it, so it moves to the gap's end."""
    places = np.append(0, steps_apart.cumsum())
    if places[-1] < len(rows):
        return rows
    step = np.arange(min(places[-1], MAX_EPISODE_STEPS) + 1)
    earlier = rows[places.searchsorted(step, side="right") - 1]
    was_read, ends_gap = (pl.Series(np.isin(step + x, [*places, len(step)])) for x in (0, 1))
    kept = pl.exclude("episode_id", "dodge_prob", *_UNPLACED)
    return earlier.with_columns(
        pl.when(was_read).then(kept),
        *(pl.when(ends_gap).then(name).alias(name) for name in _UNPLACED if name in rows),
    ).with_columns(step=step.astype(float), time_s=np.interp(step, places, rows["time_s"]))
