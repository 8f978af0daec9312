"""A policy's hit rate, estimated from recordings of other play by importance sampling.

It needs the recorded press probability and no model of the game. docs/verdict.md has the method.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ranni_datasets.util.files import Document
from ranni_features.gaps import any_within
from ranni_models.evaluation.intervals import WeightedCount, rate_interval, resampled_totals

# How far back the importance weights reach. At 9 steps a second, a press affects hits 2 to 8 steps
# later, and presses 1 to 7 steps later.
HIT_LAGS_S = (0.22, 0.89)
PRESS_LAGS_S = (0.11, 0.78)
WEIGHT_CAP = 20
STRATUM_EDGES = (0.02, 0.15)  # of the recorded hit rate at a row's step of its boss animation
MIN_COVERAGE = 0.7
# The share of rows that must be clear of gaps for a reliable estimate, with many hits and with few.
MIN_SCORED_SHARE, MIN_SCORED_SHARE_IF_FEW = 0.05, 0.5


class LoggedData(NamedTuple):
    """Recorded rows, with each episode's together and in order."""

    step: np.ndarray
    pressed: np.ndarray
    dodge_prob: np.ndarray
    hit: np.ndarray
    stratum: np.ndarray
    scored: np.ndarray  # rows that count; the others serve only as history
    step_hz: float
    # The rows that set each stratum's share, if not the scored ones. With gaps, those hold too many
    # from an episode's quiet start, which has no history that a gap could fall in.
    clean: np.ndarray | None = None


class DodgeRates(Document):
    """Rates per 1,000 steps, with 95% intervals."""

    hits_per_1000: float | None  # unknown when the recordings never act like the policy
    hits_interval: tuple[float, float] | None
    presses_per_1000: float | None
    presses_interval: tuple[float, float] | None
    episodes: int
    coverage: float | None = None  # the lowest mean importance weight of a stratum; ideally 1
    coverage_by_stratum: tuple[float | None, ...] | None = None
    reliable: bool = True


def label_strata(labelled: pl.DataFrame) -> pl.DataFrame:
    hit_rate = pl.col("hit").filter(~pl.col("uncertain")).mean().over("boss_anim_id", "move_step")
    return labelled.with_columns(stratum=pl.sum_horizontal(hit_rate >= x for x in STRATUM_EDGES))


def logged_rows(labelled: pl.DataFrame, step_hz: float) -> LoggedData:
    """A row is scored only if all steps in its importance weight were read, and timed in a move."""
    furthest, missed = _lag_steps(HIT_LAGS_S, step_hz)[-1], pl.col("missed")
    spoiled = any_within("missed", furthest) | any_within("untimed", furthest)
    drawn = pl.when(~missed).then("dodge_prob")
    rows = labelled.select(
        "step",
        "hit",
        "stratum",
        dodge_prob=drawn.fill_null(drawn.mean()),  # A filler, which no scored row uses.
        pressed="dodge",
        scored=~pl.col("flagged") & ~spoiled,
        clean=~pl.col("flagged"),
    )
    return LoggedData(step_hz=step_hz, **{column.name: column.to_numpy() for column in rows})


def estimate_rates(logged: LoggedData, p_dodge: np.ndarray, seed: int = 0) -> DodgeRates:
    """`p_dodge` is the policy's probability of pressing on each row, given the recorded history."""
    hit_weight, press_weight = (
        importance_weights(logged, p_dodge, x) for x in (HIT_LAGS_S, PRESS_LAGS_S)
    )
    clean = logged.scored if logged.clean is None else logged.clean
    summed = (
        clean,
        logged.scored,
        hit_weight,
        hit_weight * logged.hit,
        press_weight,
        press_weight * p_dodge,
    )
    sums = _by_episode_and_stratum(logged, summed)
    totals = resampled_totals(sums, seed).swapaxes(0, 1)
    rows, scored, weight, weighted_hits, press_weights, weighted_presses = totals
    with np.errstate(invalid="ignore", divide="ignore"):
        hits = np.where(rows > 0, rows * weighted_hits / weight, 0).sum(axis=1) / rows.sum(axis=1)
        presses = weighted_presses.sum(axis=1) / press_weights.sum(axis=1)
        by_stratum = weight[0] / scored[0]
        per_hit = hit_weight * (rows[0] / weight[0])[logged.stratum] / rows[0].sum()
        per_press = press_weight / press_weights[0].sum()
    events = (
        _events(per_hit, logged.hit, logged.stratum),
        _events(per_press, p_dodge, logged.stratum),
    )
    episodes, coverage = int(sums[:, 1].any(axis=1).sum()), float(np.nanmin(by_stratum))
    too_sparse = logged.scored.mean() < (
        MIN_SCORED_SHARE_IF_FEW if events[0].few else MIN_SCORED_SHARE
    )
    return _score((hits, presses), events, episodes).model_copy(
        update={
            "coverage": coverage,
            "coverage_by_stratum": tuple(None if np.isnan(x) else float(x) for x in by_stratum),
            "reliable": coverage >= MIN_COVERAGE and episodes > 1 and not too_sparse,
        }
    )


def _by_episode_and_stratum(logged: LoggedData, columns: Sequence[np.ndarray]) -> np.ndarray:
    """The columns' sums, as [episode, column, stratum]."""
    episode = np.cumsum(logged.step == 0) - 1
    shape = (episode[-1] + 1, len(STRATUM_EDGES) + 1)
    index = np.ravel_multi_index((episode, logged.stratum), shape)
    sums = np.stack([np.bincount(index, column, shape[0] * shape[1]) for column in columns])
    return sums.reshape(-1, *shape).swapaxes(0, 1)


def observed_rates(hit: np.ndarray, pressed: np.ndarray, seed: int = 0) -> DodgeRates:
    """The on-policy rates. Both arrays are [episode, step]."""
    steps = np.full(len(hit), hit.shape[1])
    return counted_rates(hit.sum(axis=1), pressed.sum(axis=1), steps, seed)


def counted_rates(
    hits: np.ndarray, presses: np.ndarray, steps: np.ndarray, seed: int = 0
) -> DodgeRates:
    """The on-policy rates, from each episode's counts."""
    *counts, rows = resampled_totals(np.stack([hits, presses, steps], axis=1), seed).T
    events = [WeightedCount.counted(x[0], 1 / rows[0]) for x in counts]
    return _score([x / rows for x in counts], events, len(steps))


def _lag_steps(lags_s: tuple[float, float], step_hz: float) -> range:
    nearest, furthest = (max(round(lag_s * step_hz), 1) for lag_s in lags_s)
    return range(nearest, furthest + 1)


def _events(weight: np.ndarray, prob: np.ndarray, stratum: np.ndarray) -> WeightedCount:
    """`weight` is what an event on each row adds to the rate, and `prob` is its probability.

    One more event would fall on a row in proportion to its weight. The worst stratum counts.
    """
    weight = np.nan_to_num(weight)
    typical = np.bincount(stratum, weight**2) / np.bincount(stratum, weight).clip(1e-300)
    return WeightedCount(float(weight @ prob), float(weight**2 @ prob), float(typical.max()))


def importance_weights(
    logged: LoggedData, p_dodge: np.ndarray, lags_s: tuple[float, float] = HIT_LAGS_S
) -> np.ndarray:
    """0 on the rows that are not scored."""
    taken = np.where(logged.pressed, p_dodge, 1 - p_dodge)
    ratio = taken / np.where(logged.pressed, logged.dodge_prob, 1 - logged.dodge_prob)
    weight = np.ones_like(ratio)
    for lag in _lag_steps(lags_s, logged.step_hz):
        weight *= np.where(logged.step >= lag, np.roll(ratio, lag), 1)
    return np.minimum(weight, WEIGHT_CAP) * logged.scored


def _score(
    resampled: Sequence[np.ndarray], events: Sequence[WeightedCount], episodes: int
) -> DodgeRates:
    """Both arguments hold the hits, then the presses."""
    figures = {}
    for name, rates, seen in zip(("hits", "presses"), resampled, events, strict=True):
        known = bool(np.isfinite(rates[0]))
        figures[f"{name}_per_1000"] = 1000 * rates[0] if known else None
        figures[f"{name}_interval"] = (
            [min(1000 * bound, 1000) for bound in rate_interval(rates[1:], seen, episodes)]
            if known and episodes > 1
            else None
        )
    return DodgeRates(**figures, episodes=episodes)
