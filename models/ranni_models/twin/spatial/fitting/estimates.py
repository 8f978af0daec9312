"""The two estimators that the hero's and the boss's fits share."""

import numpy as np

from ranni_models.observations.spatial_tables import TICK_S

MIN_SAMPLES = 3
SMOOTHING = 2e-4  # the cost of a change in rate between ticks, beside a row's squared error
SHRINKAGE = 1e-6


def measured(samples: np.ndarray, prior: float, quantile: float = 0.5) -> float:
    """A quantile of the samples that are known, or the prior where they are too few."""
    known = samples[np.isfinite(samples)]
    return float(np.quantile(known, quantile)) if len(known) >= MIN_SAMPLES else prior


def overlaps(from_s: np.ndarray, to_s: np.ndarray, ticks: int) -> np.ndarray:
    """[row, tick]: the seconds of each span that fall in each tick."""
    edges_s = TICK_S * np.arange(ticks + 1)
    return np.diff(edges_s.clip(from_s[:, None], to_s[:, None]), axis=1)


def fit_rates(design: np.ndarray, amounts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The rate in each tick, from amounts over spans of several, by smoothed least squares."""
    ticks = design.shape[1]
    steps = np.diff(np.eye(ticks), axis=0)
    penalty = SMOOTHING * steps.T @ steps + SHRINKAGE * np.eye(ticks)
    weighted = design.T * weights
    return np.linalg.solve(weighted @ design + penalty, weighted @ amounts)
