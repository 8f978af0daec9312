"""The episode bootstrap, and 95% intervals that also hold when events are few.

A bootstrap gives 0 to 0 when no event was seen, and too narrow an interval after a few. There it is
widened to contain an exact interval.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import betaincinv, gammaincinv

FEW = 10  # events, or episodes
TAILS = (0.025, 0.975)
RESAMPLES = 1000

Interval = tuple[float, float]


class WeightedCount(NamedTuple):
    """A rate that is a weighted count of events."""

    rate: float
    variance: float  # the sum of the squared weights
    next_weight: float  # the weight that one more event would have

    @property
    def few(self) -> bool:
        return self.rate**2 <= FEW * self.variance

    @classmethod
    def counted(cls, count: float, weight: float) -> Self:
        return cls(count * weight, count * weight**2, weight)


def bootstrap_weights(episodes: int, seed: int, resamples: int = RESAMPLES) -> Iterator[np.ndarray]:
    """How often each episode counts: all ones for the point estimate, then each resample."""
    rng = np.random.default_rng(seed)
    yield np.ones(episodes)
    for _ in range(resamples):
        yield 1.0 * np.bincount(rng.integers(episodes, size=episodes), minlength=episodes)


def resampled_totals(by_episode: np.ndarray, seed: int) -> np.ndarray:
    """Sums over the first axis: the plain sum, then one for each bootstrap resample."""
    flat = by_episode.reshape(len(by_episode), -1)
    totals = [weights @ flat for weights in bootstrap_weights(len(flat), seed)]
    return np.reshape(totals, (-1, *by_episode.shape[1:]))


def rate_interval(resampled: np.ndarray, events: WeightedCount, episodes: int) -> Interval:
    """Widened by Fay and Feuer's gamma interval, Poisson's exact one for equal weights."""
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
    """`counts` are the numerator's events and rows, then the denominator's. None if unbounded."""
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


def share_interval(successes: np.ndarray) -> Interval:
    """Wilson's 95% interval for the share of booleans that are true."""
    from scipy.stats import binomtest

    low, high = binomtest(int(successes.sum()), successes.size).proportion_ci(method="wilson")
    return float(low), float(high)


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
