"""A policy's hit rate, estimated from recordings of other play by importance sampling.

It needs the recorded press probability and no model of the game. docs/verdict.md has the method.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from ranni_datasets.files import Document

# At 9 steps a second: a press decides hits 2 to 8 steps later.
HIT_LAGS_S = (0.22, 0.89)
PRESS_LAGS_S = (0.11, 0.78)
WEIGHT_CAP = 20
STRATUM_EDGES = (0.02, 0.15)  # of the recorded hit rate at a row's step of its boss animation
MIN_COVERAGE = 0.7
RESAMPLES = 1000


class Logged(NamedTuple):
    """Recorded rows, with each episode's together and in order."""

    step: np.ndarray
    pressed: np.ndarray
    dodge_prob: np.ndarray
    hit: np.ndarray
    stratum: np.ndarray
    scored: np.ndarray  # other rows are only history
    step_hz: float


class Score(Document):
    """Rates for each 1,000 steps, with 95% intervals from resampling episodes."""

    hits_per_1000: float | None  # unknown when the recordings never act like the policy
    hits_interval: tuple[float, float] | None
    presses_per_1000: float | None
    presses_interval: tuple[float, float] | None
    episodes: int
    coverage: float | None = None  # the least of the strata's mean weights; 1 is full
    coverage_by_stratum: tuple[float | None, ...] | None = None
    reliable: bool = True


def label_strata(fight: pl.DataFrame) -> pl.DataFrame:
    hit_rate = pl.col("hit").mean().over("boss_anim_id", "move_step")
    return fight.with_columns(stratum=pl.sum_horizontal(hit_rate >= x for x in STRATUM_EDGES))


def logged_rows(fight: pl.DataFrame, step_hz: float) -> Logged:
    rows = fight.select(
        "step", "dodge_prob", "hit", "stratum", pressed="dodge", scored=~pl.col("flagged")
    )
    return Logged(step_hz=step_hz, **{column.name: column.to_numpy() for column in rows})


def estimate_score(logged: Logged, p_dodge: np.ndarray, seed: int = 0) -> Score:
    """`p_dodge` is the policy's chance of pressing on each row, given the recorded history."""
    taken = np.where(logged.pressed, p_dodge, 1 - p_dodge)
    ratio = taken / np.where(logged.pressed, logged.dodge_prob, 1 - logged.dodge_prob)
    hit_weight = _weights(ratio, logged, HIT_LAGS_S)
    press_weight = _weights(ratio, logged, PRESS_LAGS_S)
    episode = np.cumsum(logged.step == 0) - 1
    shape = (episode[-1] + 1, len(STRATUM_EDGES) + 1)
    index = np.ravel_multi_index((episode, logged.stratum), shape)
    summed = (1, hit_weight, hit_weight * logged.hit, press_weight, press_weight * p_dodge)
    sums = np.stack([np.bincount(index, x * logged.scored, shape[0] * shape[1]) for x in summed])
    totals = resampled_totals(sums.reshape(-1, *shape).swapaxes(0, 1), seed)
    rows, weight, weighted_hits, press_weights, weighted_presses = totals.swapaxes(0, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        hits = np.where(rows > 0, rows * weighted_hits / weight, 0).sum(axis=1) / rows.sum(axis=1)
        presses = weighted_presses.sum(axis=1) / press_weights.sum(axis=1)
        by_stratum = weight[0] / rows[0]
    coverage = float(np.nanmin(by_stratum))
    return _score(hits, presses, int(shape[0])).model_copy(
        update={
            "coverage": coverage,
            "coverage_by_stratum": tuple(None if np.isnan(x) else float(x) for x in by_stratum),
            "reliable": coverage >= MIN_COVERAGE and bool(shape[0] > 1),
        }
    )


def observed_score(hit: np.ndarray, pressed: np.ndarray, seed: int = 0) -> Score:
    """The score of a policy's own play, given as [episode, step]."""
    totals = resampled_totals(np.stack([hit.mean(axis=1), pressed.mean(axis=1)], axis=1), seed)
    hits, presses = totals.T / len(hit)
    return _score(hits, presses, len(hit))


def _weights(ratio: np.ndarray, logged: Logged, lags_s: tuple[float, float]) -> np.ndarray:
    nearest, furthest = (max(round(lag_s * logged.step_hz), 1) for lag_s in lags_s)
    weight = np.ones_like(ratio)
    for lag in range(nearest, furthest + 1):
        weight *= np.where(logged.step >= lag, np.roll(ratio, lag), 1)
    return np.minimum(weight, WEIGHT_CAP)


def resampled_totals(by_episode: np.ndarray, seed: int) -> np.ndarray:
    """Sums over episodes: first as they are, then for each resample."""
    rng, episodes = np.random.default_rng(seed), len(by_episode)
    draws = (rng.integers(episodes, size=episodes) for _ in range(RESAMPLES))
    flat = by_episode.reshape(episodes, -1)
    totals = [flat.sum(axis=0), *(np.bincount(draw, minlength=episodes) @ flat for draw in draws)]
    return np.reshape(totals, (-1, *by_episode.shape[1:]))


def _score(hits: np.ndarray, presses: np.ndarray, episodes: int) -> Score:
    figures = {}
    for name, rates in (("hits", 1000 * hits), ("presses", 1000 * presses)):
        known = bool(np.isfinite(rates[0]))
        figures[f"{name}_per_1000"] = rates[0] if known else None
        figures[f"{name}_interval"] = (
            np.nanquantile(rates[1:], [0.025, 0.975]).tolist() if known and episodes > 1 else None
        )
    return Score(**figures, episodes=episodes)
