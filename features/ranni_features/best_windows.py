"""The windows that the coach uses when it is given none."""

from pathlib import Path

import polars as pl

from ranni_datasets.errors import DamagedDataError, RanniError
from ranni_datasets.selection import IS_RANDOM, clean_episodes
from ranni_features.fights import Fights
from ranni_features.windows import Windows, dodge_windows
from ranni_features.windows.file import expert_windows

SHIPPED_WINDOWS = Path(__file__).with_name("measured")
TIMES = ("strike_mean_s", "press_from_s", "press_best_s", "press_to_s")


def in_seconds(windows: Windows, basis: str) -> pl.DataFrame:
    """The windows in seconds, so that they apply to recordings at any step rate."""
    return windows.table.select(
        "boss_anim_id", "strike", *TIMES, step_s=1 / windows.step_hz, basis=pl.lit(basis)
    )


def best_windows(fights: Fights) -> pl.DataFrame:
    """For each attack: measured on this dataset, or else on public play, or else the expert's."""
    sources = [
        *(in_seconds(x, "measured") for x in _measured_here(fights)),
        *(in_seconds(x, "shipped") for x in _shipped(fights)),
        in_seconds(expert_windows(fights.profile, fights.step_hz), "expert"),
    ]
    return pl.concat(sources).filter(
        pl.col("basis") == pl.col("basis").first().over("boss_anim_id")
    )


def _measured_here(fights: Fights) -> list[Windows]:
    episodes = clean_episodes(fights.selection.revision)
    random = episodes.where(IS_RANDOM & (pl.col("boss") == fights.selection.boss))
    try:
        return [dodge_windows(random, method="random")]
    except DamagedDataError:
        raise
    except RanniError:  # There is no random play, or too little.
        return []


def _shipped(fights: Fights) -> list[Windows]:
    path = SHIPPED_WINDOWS / f"{fights.selection.boss}.csv"
    if not path.exists():
        return []
    table = pl.read_csv(path)
    return [Windows.of(table.to_dicts(), [], "random", table["step_hz"][0], fights.profile)]
