"""The distance between hero and boss: the bands and phases that its tables are indexed by."""

from typing import Any

import numpy as np

from ranni_features.runs import FIRST_STAGGER

BANDS = ("touching", "close", "near", "middle", "far")
BAND_EDGES = np.array([1.6, 2.5, 4.5, 9], np.float32)
ROLL_PHASES = 10
ROLL_PHASE_S = 0.111
NOISE_QUANTILES = 50


def band_columns(prefix: str) -> list[str]:
    return [f"{prefix}_{band}" for band in BANDS]


def situation_columns() -> list[str]:
    return [*band_columns("count"), "count_staggered"]


def situation_of(distance: Any, hero_state: Any) -> Any:
    """What the boss's next move depends on: the distance band, unless the hero is staggered."""
    band = band_of(distance)
    return band + (hero_state >= FIRST_STAGGER) * (len(BANDS) - band)


def band_of(distance: Any) -> Any:
    """Like the other functions here, it takes NumPy or JAX arrays."""
    return (distance[..., None] >= BAND_EDGES).sum(axis=-1)


def phase_of(roll_age_s: Any, hero_state: Any) -> Any:
    """The row of the hero's motion table: a phase of the roll, then running, then each stagger."""
    in_roll = (roll_age_s / ROLL_PHASE_S + 0.01).clip(0, ROLL_PHASES).astype(np.int32)
    staggered = (hero_state >= FIRST_STAGGER) & (in_roll == ROLL_PHASES)
    return in_roll + staggered * (hero_state - FIRST_STAGGER + 1)


def phase_names(stagger_names: Any) -> list[str]:
    return [*(f"roll_{phase}" for phase in range(ROLL_PHASES)), "running", *stagger_names]
