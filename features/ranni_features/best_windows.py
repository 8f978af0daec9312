"""The windows that the guide uses, and the coach when it is given none."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from ranni_datasets.errors import DamagedDataError, RanniError
from ranni_datasets.selection import IS_RANDOM, Selection, clean_episodes
from ranni_features.fights import Fights
from ranni_features.windows import Windows, dodge_windows
from ranni_features.windows.file import expert_windows
from ranni_features.windows.roll_timing import windows_from_hits

SHIPPED_WINDOWS = Path(__file__).with_name("measured")
TIMES = ("strike_mean_s", "press_from_s", "press_best_s", "press_to_s")


def _in_seconds(windows: Windows, basis: str) -> pl.DataFrame:
    """The windows in seconds, so that they apply to recordings at any step rate."""
    return windows.table.select(
        "boss_anim_id", "strike", *TIMES, step_s=1 / windows.step_hz, basis=pl.lit(basis)
    )


def window_sources(fights: Fights) -> dict[str, Windows]:
    """By basis, best first: this dataset's random play, public play, the expert, and these hits."""
    episodes = clean_episodes(fights.selection.revision)
    random = episodes.where(IS_RANDOM & (pl.col("boss") == fights.selection.boss))
    sources = {
        "measured": _measured(random),
        "shipped": _shipped(fights),
        "expert": expert_windows(fights.profile, fights.step_hz),
        "hits": Windows.of(*windows_from_hits(fights), "hits", fights.step_hz, fights.profile),
    }
    return {basis: windows for basis, windows in sources.items() if windows is not None}


def best_windows(sources: Mapping[str, Windows]) -> pl.DataFrame:
    """Each attack's windows from the first source that has it."""
    return pl.concat(_in_seconds(x, basis) for basis, x in sources.items()).filter(
        pl.col("basis") == pl.col("basis").first().over("boss_anim_id")
    )


def _measured(episodes: Selection) -> Windows | None:
    try:
        return dodge_windows(episodes, method="random")
    except DamagedDataError:
        raise
    except RanniError:  # There is no random play, or too little.
        return None


def _shipped(fights: Fights) -> Windows | None:
    path = SHIPPED_WINDOWS / f"{fights.selection.boss}.csv"
    if not path.exists():
        return None
    table = pl.read_csv(path)
    return Windows.of(table.to_dicts(), [], "random", table["step_hz"][0], fights.profile)
