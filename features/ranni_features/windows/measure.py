"""The table of dodge windows, and the choice of a method to measure them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Profile
from ranni_datasets.revision import Revision
from ranni_datasets.schema import MODEL_LABELLED
from ranni_datasets.selection import IS_RANDOM, Selection
from ranni_datasets.storage.store import Workspace
from ranni_features import tables
from ranni_features.fights import as_selection, load_fights
from ranni_features.windows.press_effect import windows_from_random_play
from ranni_features.windows.roll_timing import windows_from_hits, windows_from_rolls

CHART_COMMAND = "features windows --chart"
METHODS = {  # the episodes that each method uses, and its function
    "random": (IS_RANDOM & pl.col("presses").is_not_null(), windows_from_random_play),
    "demos": (~IS_RANDOM, windows_from_rolls),
    "hits": (pl.lit(True), windows_from_hits),
}
_WHOLE = ("boss_anim_id", "strike", "press_from_step", "press_best_step", "press_to_step")
_COUNTS = ("best_low_step", "best_high_step", "swings", "presses")
_STEPS = ("strike_mean_step", "roll_step", "press_sd_steps")
_FRACTIONAL = (*_STEPS, "hit_rate_undodged", "hit_rate_best", "move_mean_steps", "move_sd_steps")
_CURVE = {"boss_anim_id": pl.Int64, "strike": pl.Int64} | dict.fromkeys(
    ("step", "value", "low", "high"), pl.Float64
)


@dataclass(frozen=True)
class Windows:
    """Steps count from the start of the attack. A press before step 0 falls in the move before."""

    table: pl.DataFrame
    curves: pl.DataFrame
    method: str
    step_hz: float
    profile: Profile

    @classmethod
    def of(
        cls,
        windows: Sequence[dict],
        curves: Sequence[dict],
        method: str,
        step_hz: float,
        profile: Profile,
    ) -> Self:
        schema: dict[str, Any] = dict.fromkeys(_WHOLE + _COUNTS, pl.Int64)
        table = pl.DataFrame(windows, schema | dict.fromkeys(_FRACTIONAL, pl.Float64))
        delay_steps = profile.hero.press_to_roll_s * step_hz
        timed = ("strike_mean", "press_from", "press_best", "press_to", "roll")
        table = (
            table.insert_column(
                2, pl.col("strike_mean_step").round().cast(pl.Int64).alias("strike_step")
            )
            .with_columns(pl.col("roll_step").fill_null(pl.col("press_best_step") + delay_steps))
            .with_columns((pl.col(f"{x}_step") / step_hz).alias(f"{x}_s") for x in timed)
            .with_columns(pl.col(pl.Float64).round(3), in_move_before=pl.col("press_best_step") < 0)
            .sort(tables.STRIKE)
        )
        return cls(table, pl.DataFrame(curves, _CURVE), method, step_hz, profile)


def dodge_windows(
    dataset: str | Revision | Selection, *, method: str | None = None, workspace: Workspace = None
) -> Windows:
    """Measure windows on the dataset's random play, or else on its human successful rolls.

    Labelled videos show neither presses nor rolls, so there they follow from when hits landed.
    """
    chosen = as_selection(dataset, workspace)
    filmed = chosen.episodes["assumed"].list.contains(MODEL_LABELLED).all()
    method = method or (
        "random" if len(chosen.where(IS_RANDOM).episodes) else "hits" if filmed else "demos"
    )
    if method not in METHODS:
        raise RanniError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    used, measure = METHODS[method]
    fights = load_fights(chosen.where(used))
    windows, curves = measure(fights)
    if not windows:
        raise RanniError(
            f"{chosen.revision} has too few {'successful rolls' if method == 'demos' else 'hits'} "
            f"{'away from missed steps ' * bool(fights.gaps)}to time any attack. "
            "Add more recordings."
        )
    lengths = (
        tables.runs(fights)
        .group_by("boss_anim_id")
        .agg(move_mean_steps=pl.col("steps").mean(), move_sd_steps=pl.col("steps").std())
    )
    by_anim = lengths.rows_by_key("boss_anim_id", named=True, unique=True)
    windows = [window | by_anim[window["boss_anim_id"]] for window in windows]
    return Windows.of(windows, curves, method, fights.step_hz, fights.profile)
