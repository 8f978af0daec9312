"""95% intervals that stay honest when events are few.

Resampling can only repeat what was seen: with no events it gives 0 to 0, and with a few it is too
narrow. There, it is widened to take in an exact interval.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaincinv

FEW = 10  # events, or episodes
TAILS = (0.025, 0.975)

Interval = tuple[float, float]


class Events(NamedTuple):
    """A rate that is a sum of what each of its events adds."""

    rate: float
    variance: float  # the sum of their squares
    next_event: float  # what one more would add

    @property
    def few(self) -> bool:
        return self.rate**2 <= FEW * self.variance

    @classmethod
    def counted(cls, count: float, each_adds: float) -> "Events":
        return cls(count * each_adds, count * each_adds**2, each_adds)


def rate_interval(resampled: np.ndarray, events: Events, episodes: int) -> Interval:
    """Widened by Fay and Feuer's gamma interval, which for equal events is Poisson's exact one."""
    rate, variance, more = events
    if not events.few and episodes >= FEW:
        return _percentiles(resampled)
    low = _gamma_quantile(rate, variance, TAILS[0]) if variance > 0 else 0.0
    high = _gamma_quantile(rate + more, variance + more**2, TAILS[1])
    return _widened(resampled, low, high)


def proportion_interval(resampled: np.ndarray, part: int, whole: int, episodes: int) -> Interval:
    if min(part, whole - part) > FEW and episodes >= FEW:
        return _percentiles(resampled)
    return _widened(resampled, *_clopper_pearson(part, whole))


def rate_ratio_interval(
    resampled: np.ndarray, counts: np.ndarray, episodes: int
) -> Interval | None:
    """`counts` are events and rows, then those of the rate that divides. None if unbounded."""
    events, rows, other_events, other_rows = counts
    if not (rows and other_events):
        return None
    if min(events, other_events) > FEW and episodes >= FEW:
        return _percentiles(resampled)
    shares = np.array(_clopper_pearson(events, events + other_events))
    return _widened(resampled, *(shares / (1 - shares) * other_rows / rows))


def resampled_interval(resampled: np.ndarray, episodes: int) -> Interval | None:
    """For any other statistic. None where the episodes are too few, or too alike, to give one."""
    if episodes < FEW // 2 or not np.isfinite(resampled).any():
        return None
    low, high = _percentiles(resampled)
    return None if np.isclose(low, high, rtol=1e-9, atol=0) else (low, high)


def _percentiles(resampled: np.ndarray) -> Interval:
    low, high = np.nanquantile(resampled, TAILS)
    return float(low), float(high)


def _widened(resampled: np.ndarray, low: Any, high: Any) -> Interval:
    seen = _percentiles(resampled)
    return float(min(seen[0], low)), float(max(seen[1], high))


def _gamma_quantile(mean: float, variance: float, level: float) -> float:
    return float(gammaincinv(mean**2 / variance, level) * variance / mean)


def _clopper_pearson(part: int, whole: int) -> Interval:
    low = betaincinv(part, whole - part + 1, TAILS[0]) if part else 0
    high = betaincinv(part + 1, whole - part, TAILS[1]) if part < whole else 1
    return float(low), float(high)
