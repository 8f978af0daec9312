"""What the checks share."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

Reads = Mapping[str, np.ndarray]  # by attribute
FORWARD_RUN, SIDEWAYS_RUNS = 20100, (20101, 20102, 20103)  # as the hero's ids end
_WEAPON_STANCE = 1_000_000  # The digits above these change with the weapon.


class Sensed(NamedTuple):
    """Columns of `steps`, none if the check failed or had too little to go on."""

    columns: dict[str, np.ndarray]
    evidence: str
    convention: tuple[float, float] | None = None  # of a facing: its sign, and its zero


def hero_does(read: Reads, *motions: int) -> np.ndarray:
    return np.isin(read["HeroAnimId"] % _WEAPON_STANCE, motions)


def share(agrees: np.ndarray) -> float:
    return float(agrees.mean()) if len(agrees) else 0.0


def usual(values: np.ndarray) -> float:
    seen, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return float(seen[counts.argmax()]) if len(seen) else np.nan


def direction_to_boss(read: Reads) -> np.ndarray:
    x, y = (read[f"NpcGlobalPos{axis}"] - read[f"HeroLocalPos{axis}"] for axis in "XY")
    return np.arctan2(y, x)
