"""Timing a dodge policy's rolls by the boss's own clock, where the game gives it.

A policy counts steps from when it first read a move, which is up to two steps after the move began.
The clock removes that doubt. The policy still decides whether to roll, and the timer decides when.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
import polars as pl
from jax import Array

from ranni_models.observations.actions import DODGE
from ranni_models.observations.raw import UNKNOWN, UNKNOWN_ANIM_ID, RawObservation
from ranni_models.policies.policy import Policy
from ranni_models.twin.mechanics.hits import LEAST_ACTIVE_S, best_roll_start
from ranni_models.twin.tables import Twin

MAX_SPREAD_STEPS = (
    0.9  # A strike whose time varies more is a missile's, or lingers. It is not timed.
)
WAIT_STEPS = (-0.7, 3.7)  # A press is for a strike if that wants a release this long from now.
TAP_STEPS = (0.2, 1.5)
MAX_LAG_ERROR_STEPS = 1.5
FIRST_READ_WITHIN_S = 0.4
SMOOTHING = 0.05


class Plan(NamedTuple):
    """The best moments for a roll to start, in steps from a move's first read on average."""

    anim_ids: Any
    start_steps: Any
    run_anim_id: Any  # the hero's
    roll_anim_ids: Any  # [range, (lowest, highest)]

    @classmethod
    def of(cls, twin: Twin) -> Self:
        step, hero = pl.col("move_step"), twin.card.hero
        variance = (step**2).dot("strike_share") - step.dot("strike_share") ** 2
        sharp = twin.moves.group_by("boss_anim_id", "strike").agg(variance=variance)
        sharp = sharp.filter(pl.col("variance") < MAX_SPREAD_STEPS**2)
        strikes = twin.strikes.join(sharp, on=["boss_anim_id", "strike"]).sort("mean_step")
        iframes, rows = hero.iframes_s * twin.step_hz, [(UNKNOWN_ANIM_ID, np.inf)]
        for (anim_id,), own in strikes.group_by("boss_anim_id", maintain_order=True):
            start = own["mean_step"].to_numpy() + 0.5  # A row's hit falls in the step after it.
            end = start + own["linger"].to_numpy().clip(LEAST_ACTIVE_S * twin.step_hz)
            starts = best_roll_start(start, end, iframes)
            covered = np.append(False, starts[:-1] + iframes > end[1:])  # by the roll before
            rows += [(anim_id, x) for x in starts[~covered]]
        anim_ids, start_steps = zip(*rows, strict=True)
        ids = np.int32(hero.run_anim_id), np.array(hero.roll_anim_ids, np.int32)
        return cls(np.array(anim_ids, np.int32), np.array(start_steps, np.float32), *ids)


class _Lag(NamedTuple):
    """From a timed release until its roll starts, by the hero's clock."""

    mean_steps: Any
    count: Any = np.float32(1)  # The twin's own lag counts as one roll.
    released_steps: Any = UNKNOWN  # ago, for a roll that has yet to show
    planned_steps: Any = UNKNOWN  # the length that a press on the last step would have had


class _Watch(NamedTuple):
    step_s: Any  # on the boss's clock
    lag: _Lag
    first_read_steps: Any = np.float32(1)  # into a move, on average
    anim_id: Any = np.int32(UNKNOWN_ANIM_ID)
    clock_s: Any = UNKNOWN


def _measured_lag(plan: Plan, watch: _Watch, raw: RawObservation) -> _Lag:
    lag, (lowest, highest), anim_id = watch.lag, plan.roll_anim_ids.T, raw.hero_current_anim_id
    released_steps = 1 + jnp.where(raw.keys[DODGE], -lag.planned_steps, lag.released_steps)
    rolls = ((lowest <= anim_id) & (anim_id <= highest)).any()
    error = released_steps - raw.hero_anim_time_s / watch.step_s - lag.mean_steps
    counts = rolls & (jnp.abs(error) < MAX_LAG_ERROR_STEPS)
    mean_steps = lag.mean_steps + jnp.where(counts, error / (lag.count + 1), 0)
    return _Lag(mean_steps, lag.count + counts, jnp.where(rolls, jnp.nan, released_steps))


def _wait_steps(plan: Plan, watch: _Watch, raw: RawObservation) -> tuple[_Watch, Array]:
    """Until the nearest planned release. NaN if none is near, or the clock does not run evenly."""
    clock_s, current, lag = (
        raw.boss_anim_time_s,
        raw.boss_current_anim_id,
        _measured_lag(plan, watch, raw),
    )
    runs = jnp.abs(clock_s - watch.clock_s - watch.step_s) < watch.step_s / 2
    is_first = (raw.boss_anim_id != watch.anim_id) & (raw.boss_anim_id == current)
    is_first &= (clock_s < FIRST_READ_WITHIN_S) & (plan.anim_ids == current).any()
    step_s = _smoothed(watch.step_s, clock_s - watch.clock_s, runs)
    first_read_steps = _smoothed(watch.first_read_steps, clock_s / step_s, is_first)
    waits = plan.start_steps - lag.mean_steps - (clock_s / step_s - first_read_steps)
    waits = jnp.where(plan.anim_ids == current, waits, jnp.inf)
    wait = waits[jnp.abs(waits - np.mean(WAIT_STEPS)).argmin()]
    wait = jnp.where(runs & (WAIT_STEPS[0] < wait) & (wait < WAIT_STEPS[1]), wait, jnp.nan)
    wait = jnp.maximum(wait, TAP_STEPS[0])
    # A busy hero's press waits in the game's buffer, and so says nothing of the lag.
    is_free = raw.hero_current_anim_id == plan.run_anim_id
    lag = lag._replace(planned_steps=jnp.where(is_free, wait, jnp.nan))
    return _Watch(step_s, lag, first_read_steps, raw.boss_anim_id, clock_s), wait


def _smoothed(mean: Array, value: Array, counts: Array) -> Array:
    return jnp.where(counts, mean + SMOOTHING * (value - mean), mean)


@dataclass(frozen=True)
class _WaitingStep:
    step: Callable

    def __call__(self, params: tuple, state: tuple, raw: RawObservation) -> tuple[tuple, Array]:
        own, key_probs = self.step(params[0], state[0], raw)
        watch, wait_steps = _wait_steps(params[1], state[1], raw)
        wanted, waits = jnp.maximum(key_probs[DODGE], state[2]), wait_steps >= TAP_STEPS[1]
        return (own, watch, wanted * waits), key_probs.at[DODGE].set(wanted * ~waits)


def with_timed_rolls(policy: Policy, twin: Twin) -> tuple[Policy, Policy]:
    """The policy, with each early press held back, and what gives a press's length in steps.

    Without the clock, the first is unchanged and the second gives NaN.
    """
    middle_steps = np.mean([twin.constant(f"iframes_{end}_steps") for end in ("from", "until")])
    lag_steps = middle_steps + 0.5 - twin.card.hero.iframes_s * twin.step_hz / 2
    plan, watch = Plan.of(twin), _Watch(np.float32(1 / twin.step_hz), _Lag(np.float32(lag_steps)))
    state = policy.initial_state, watch, np.float32(0)
    waiting = Policy(_WaitingStep(policy.step), (policy.params, plan), state)
    return waiting, Policy(_wait_steps, plan, watch)
