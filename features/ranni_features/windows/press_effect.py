"""Dodge windows from random play. Presses were random, so their effect on a strike is causal."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.ndimage import convolve1d

from ranni_features import tables
from ranni_features.fights import Fights
from ranni_features.strikes import MIN_STRIKE_HITS

EARLIEST_S, LATEST_S = 1.1, -0.1  # the presses looked at, in seconds before a strike
PROTECTS_S = (0.1, 0.7)  # a swing with no press this long before it counts as undodged
PRIOR_PRESSES = 80  # the strength, in presses, of the Beta prior that all strikes share
WINDOW_SHARE = 0.75  # a window's presses cut the hit rate by this share of the best one's cut
DRAWS = 400
MIN_UNDODGED_HITS = 20


class _Swings(NamedTuple):
    strike: dict[str, Any]
    steps: np.ndarray  # from the attack's start; below 0 is in the previous move
    pressed: np.ndarray  # [swing, step]
    hit: np.ndarray  # [swing]
    undodged_rate: float
    undodged_hits: int


def windows_from_random_play(fights: Fights) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """A window for each strike, and the hit rate after a press at each step around it."""
    strikes = tables.strikes(fights).to_dicts()
    batches = [
        [_gather(rows, strike, fights.step_hz) for strike in strikes] for rows in fights.batches()
    ]
    swings = [
        _pool(strike, parts, fights.step_hz)
        for strike, *parts in zip(strikes, *batches, strict=True)
    ]
    swings = [one for one in swings if one.hit.any() and one.pressed.any()]
    if fights.gaps:
        swings = _well_seen(swings)
    rng = np.random.default_rng(0)
    found = [_window(one, _common_ratio(one, swings, fights.step_hz), rng) for one in swings]
    return [window for window, _ in found], [point for _, curve in found for point in curve]


def _well_seen(swings: list[_Swings]) -> list[_Swings]:
    """The strikes that have enough undodged hits away from missed steps to give a baseline."""
    kept = [one for one in swings if one.undodged_hits >= MIN_STRIKE_HITS]
    return kept if sum(one.undodged_hits for one in kept) >= MIN_UNDODGED_HITS else []


def _press_steps(strike: dict[str, Any], step_hz: float) -> np.ndarray:
    return np.arange(*(round(strike["mean_step"] - x * step_hz) for x in (EARLIEST_S, LATEST_S)))


def _gather(rows: pl.DataFrame, strike: dict[str, Any], step_hz: float) -> tuple[np.ndarray, ...]:
    mean_step, steps = strike["mean_step"], _press_steps(strike, step_hz)
    span = np.arange(strike["first_step"], strike["last_step"] + 1)
    middle = (pl.col("boss_anim_id") == strike["boss_anim_id"]) & (
        pl.col("move_step") == round(mean_step)
    )
    starts = rows.select(pl.arg_where(middle)).to_series().to_numpy().astype(int) - round(mean_step)
    episode_step = rows["step"].to_numpy()
    last = max(span[-1], steps[-1])
    starts = starts[(episode_step[starts] + steps[0] >= 0) & (starts + last < len(rows))]
    starts = starts[episode_step[starts + last] == episode_step[starts] + last]
    starts = starts[~rows["uncertain"].to_numpy()[starts[:, None] + span].any(axis=1)]
    places, missed = starts[:, None] + steps, rows["missed"].to_numpy()
    key_down = rows["dodge"].to_numpy()[places]
    # No action is sampled on a missed step, and a press just before one is held for too long.
    tapped = key_down & ~missed[places] & ~missed.take(places + 1, mode="clip")
    hit = rows["hit"].to_numpy()[starts[:, None] + span].sum(axis=1) > 0
    return tapped, ~key_down & ~missed[places], hit


def _pool(strike: dict[str, Any], parts: list, step_hz: float) -> _Swings:
    steps = _press_steps(strike, step_hz)
    pressed, idle, hit = map(np.concatenate, zip(*parts, strict=True))
    lead_s = (strike["mean_step"] - steps) / step_hz
    undodged = idle[:, (PROTECTS_S[0] <= lead_s) & (lead_s <= PROTECTS_S[1])].all(axis=1)
    undodged_rate = (hit[undodged].sum() + 0.5) / (undodged.sum() + 1)
    return _Swings(strike, steps, pressed, hit, undodged_rate, int(hit[undodged].sum()))


def _common_ratio(one: _Swings, everyone: list[_Swings], step_hz: float) -> np.ndarray:
    """Over all strikes, the hit rate after a press this early, relative to the undodged rate."""
    lead = np.concatenate([x.strike["mean_step"] - x.steps for x in everyone])
    hits = np.concatenate([x.pressed[x.hit].sum(axis=0) for x in everyone])
    expected = np.concatenate([x.pressed.sum(axis=0) * x.undodged_rate for x in everyone])
    gap_s = (one.strike["mean_step"] - one.steps[:, None] - lead) / step_hz
    weight = np.exp(-((gap_s / 0.05) ** 2) / 2)
    return (weight @ hits + 1) / (weight @ expected + 1)


def _smoothed(rates: np.ndarray) -> np.ndarray:
    """Smooth over steps, so that the best press is one that still works a step early or late."""
    return convolve1d(rates, [0.2, 0.6, 0.2], mode="nearest")


def _window(one: _Swings, ratio: np.ndarray, rng: np.random.Generator) -> tuple[dict, list[dict]]:
    presses, hits = one.pressed.sum(axis=0), one.pressed[one.hit].sum(axis=0)
    prior = np.clip(one.undodged_rate * ratio, 0.01, 0.99)
    alpha, beta = hits + PRIOR_PRESSES * prior, presses - hits + PRIOR_PRESSES * (1 - prior)
    rate, draws = alpha / (alpha + beta), rng.beta(alpha, beta, (DRAWS, len(prior)))
    best = int(_smoothed(rate).argmin())
    poor = np.flatnonzero(
        one.undodged_rate - rate < WINDOW_SHARE * (one.undodged_rate - rate[best])
    )
    start, stop = poor[poor < best].max(initial=-1) + 1, poor[poor > best].min(initial=len(rate))
    best_low, best_high = np.quantile(
        one.steps[_smoothed(draws).argmin(axis=1)], [0.025, 0.975], method="nearest"
    )
    name = {key: one.strike[key] for key in tables.STRIKE}
    window = name | {
        "strike_mean_step": one.strike["mean_step"],
        "press_from_step": one.steps[start],
        "press_to_step": one.steps[stop - 1],
        "press_best_step": one.steps[best],
        "best_low_step": min(best_low, one.steps[best]),
        "best_high_step": max(best_high, one.steps[best]),
        "press_sd_steps": (stop - start) / 4,
        "swings": len(one.hit),
        "presses": presses[start:stop].sum(),
        "hit_rate_undodged": one.undodged_rate,
        "hit_rate_best": rate[best],
    }
    # The curve is the one that chose the best press, so that its lowest point is that press.
    low, high = np.quantile(_smoothed(draws), [0.025, 0.975], axis=0)
    points = zip(one.steps, _smoothed(rate), low, high, strict=True)
    return window, [
        name | dict(zip(("step", "value", "low", "high"), x, strict=True)) for x in points
    ]
