"""Where a spatial twin is least sure, and so where game time is best spent."""

import numpy as np

from ranni_models.observations.spatial_tables import TICK_S
from ranni_models.twin.spatial.params import SpatialParams

THIN_RANGE_SHARE = 0.1  # the ensemble's spread, as a share of a strike's range
THIN_HITS = 6


def doubtful_moments(params: SpatialParams) -> np.ndarray:
    """[move, tick]: where the hero has seldom stood, or a strike falls whose reach is in doubt."""
    boss, strikes = params.boss, params.strikes
    times_s = TICK_S * np.arange(boss.hidden_strike_prob.shape[1])
    length_s = np.append(
        np.float32(np.inf), np.maximum.reduceat(params.choices.time_s, params.choices.upcoming[1:])
    )
    doubtful = (boss.hidden_strike_prob > 0) & (times_s < length_s[:, None] - params.step_s)
    spread = strikes.range.std(axis=0) > THIN_RANGE_SHARE * strikes.range.mean(axis=0)
    for index in np.flatnonzero(spread & (strikes.hits < THIN_HITS)):
        move = strikes.first.searchsorted(index, side="right") - 1
        doubtful[move] |= np.abs(times_s - strikes.start_s[index]) < params.step_s
    return doubtful
