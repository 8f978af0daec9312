"""Refusing step rates at which a dodge cannot be timed, or that the recordings contradict."""

import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import HeroProfile
from ranni_datasets.revision import Revision
from ranni_features.runs import ROLLING

MIN_STEP_HZ = 2  # Any slower, and a roll's i-frames fall between two steps.
CHECKED_FROM_HZ = 30
MIN_ROLLS = 20
MIN_ROLL_SHARE = 1 / 3  # of a roll's true length
_CURE = "If the rate is wrong, import the files into a new dataset with the right --step-hz."


def require_usable_rate(
    fight: pl.DataFrame, hero: HeroProfile, step_hz: float, revision: Revision
) -> None:
    """`fight` holds rows of `revision`, from `label_fight`."""
    if step_hz < MIN_STEP_HZ:
        raise RanniError(
            f"{revision} runs at {step_hz:g} steps a second, and timing a fight needs at least "
            f"{MIN_STEP_HZ}. {_CURE}"
        )
    if step_hz < CHECKED_FROM_HZ:
        return
    lengths = fight.filter(hero_state=ROLLING).group_by("hero_run").len()["len"].sort()
    if len(lengths) >= MIN_ROLLS:
        roll_s = lengths[len(lengths) // 2] / step_hz
        if roll_s < MIN_ROLL_SHARE * hero.roll_s:
            raise RanniError(
                f"{revision} is stored at {step_hz:g} steps a second, at which its rolls last "
                f"{roll_s:.2g} s and not {hero.roll_s:g}. {_CURE}"
            )
