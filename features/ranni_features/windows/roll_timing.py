"""Dodge windows from human play: a Gaussian fitted to the onsets of successful rolls."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from ranni_features import tables
from ranni_features.fights import Fights
from ranni_features.gaps import any_within
from ranni_features.runs import ROLLING
from ranni_features.strikes import split_strikes

ANTICIPATION_S = 0.22  # a roll that starts this shortly before a move counts as dodging that move
MIN_RUN_SHARE = 0.1  # a cluster needs a roll in this share of the animation's occurrences
MAX_SPREAD_S = 0.3
STRIKE_LEAD_S = 0.39  # A press protects from 0.22 to 0.56 s later.
NEAR_STRIKE_S = 0.25
ROUNDING_SD_STEPS = 12**-0.5  # the least spread, which comes from rounding times to whole steps


def gaussian_window(
    boss_anim_id: int, onset_step: float, sd_steps: float, press_to_roll_steps: float
) -> dict[str, Any]:
    """The presses whose roll starts within two standard deviations of `onset_step`."""
    press, reach = onset_step - press_to_roll_steps, max(2 * sd_steps, 0.5)
    return {
        "boss_anim_id": boss_anim_id,
        "strike_mean_step": onset_step,  # An expert's roll shows about when the strike lands.
        "roll_step": onset_step,
        "press_from_step": int(np.ceil(press - reach)),
        "press_to_step": int(np.floor(press + reach)),
        "press_best_step": round(press),
        "press_sd_steps": sd_steps,
    }


def windows_from_rolls(fights: Fights) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """A window for each cluster of rolls, and the share of runs with a press at each step."""
    lead_steps = round(ANTICIPATION_S * fights.step_hz)
    delay_steps = fights.profile.hero.press_to_roll_s * fights.step_hz
    runs = dict(tables.vocabulary(fights).select("boss_anim_id", "runs").iter_rows())
    strikes = tables.strikes(fights)
    windows, curves = [], []
    for anim_id, onsets in _successful_onsets(fights, lead_steps).iter_rows():
        counts = np.bincount(onsets)
        # Smoothed, so that a step that no one happened to roll on does not split a cluster.
        clusters = [
            _without_strays(np.array([x for x in onsets if x in span], float)) - lead_steps
            for span in split_strikes(np.convolve(counts, [0.25, 0.5, 0.25])[1:-1])
        ]
        clusters = [x for x in clusters if len(x) >= max(3, MIN_RUN_SHARE * runs[anim_id])]
        for strike, steps in enumerate(
            x for x in clusters if x.std() <= MAX_SPREAD_S * fights.step_hz
        ):
            window = gaussian_window(anim_id, steps.mean(), steps.std(ddof=1), delay_steps)
            spread = max(steps.std(ddof=1), ROUNDING_SD_STEPS)
            error = stdtrit(len(steps) - 1, 0.975) * spread / np.sqrt(len(steps))
            seen = strikes.filter(
                pl.col("boss_anim_id") == anim_id,
                (pl.col("mean_step") - steps.mean()).abs() <= NEAR_STRIKE_S * fights.step_hz,
            )
            name = {"boss_anim_id": anim_id, "strike": strike}
            windows.append(
                window
                | name
                | {"swings": runs[anim_id], "presses": len(steps)}
                | {"best_low_step": round(steps.mean() - delay_steps - error)}
                | {"best_high_step": round(steps.mean() - delay_steps + error)}
                | ({"strike_mean_step": seen["mean_step"][0]} if len(seen) else {})
            )
            values, times = np.unique(np.round(steps - delay_steps), return_counts=True)
            curves += [
                name | {"step": x, "value": n / runs[anim_id]}
                for x, n in zip(values, times, strict=True)
            ]
    return windows, curves


def windows_from_hits(fights: Fights) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Windows from hit times alone: the presses whose i-frames would cover each strike."""
    hero, step_hz = fights.profile.hero, fights.step_hz
    runs = dict(tables.vocabulary(fights).select("boss_anim_id", "runs").iter_rows())
    strikes = tables.strikes(fights).select("boss_anim_id", "strike", "mean_step")
    return [
        gaussian_window(anim_id, step, hero.iframes_s * step_hz / 4, STRIKE_LEAD_S * step_hz)
        | {"strike": strike, "swings": runs[anim_id], "roll_step": None}
        for anim_id, strike, step in strikes.iter_rows()
    ], []


def _successful_onsets(fights: Fights, lead_steps: int) -> pl.DataFrame:
    """By animation: the steps, plus `lead_steps`, at which a roll showed and no hit followed."""
    after_steps = round(fights.profile.hero.roll_s * fights.step_hz)
    began = (pl.col("hero_state") == ROLLING) & (pl.col("hero_step") == 0) & (pl.col("step") > 0)
    hit_after = pl.col("hit").cast(pl.Int8).rolling_max(after_steps + 1).shift(-after_steps) > 0
    same_episode = pl.col("step").shift(-lead_steps) == pl.col("step") + lead_steps
    answered = pl.col("boss_anim_id", "move_step").shift(-lead_steps)
    seen = ~pl.col("flagged") & ~any_within("missed", 1) & ~pl.col("untimed").shift(-lead_steps)
    kept = began & ~hit_after & same_episode & seen
    return (
        fights.each(lambda rows: rows.select(answered.filter(kept)))
        .group_by("boss_anim_id")
        .agg("move_step")
        .sort("boss_anim_id")
    )


def _without_strays(steps: np.ndarray) -> np.ndarray:
    if not len(steps):
        return steps
    deviation = np.abs(steps - np.median(steps))
    return steps[deviation <= 2.5 * max(1.4826 * np.median(deviation), 1)]
