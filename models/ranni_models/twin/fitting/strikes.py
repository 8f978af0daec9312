"""Fitting when each strike lands, how far it reaches and what the i-frames cover.

A strike falls on one of its steps, and hits if it reaches an exposed hero there. All strikes are
fitted together by penalised likelihood, so a rare one is shrunk towards the rest.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from jax.flatten_util import ravel_pytree
from scipy.optimize import minimize

from ranni_datasets.game.profile import HeroProfile
from ranni_features.runs import FIRST_STAGGER
from ranni_features.strikes import strike_steps
from ranni_models.twin.mechanics.hits import (
    REACH_LAG_STEPS,
    Iframes,
    exposed_share,
    reach_columns,
    reach_terms,
    scale_odds,
)
from ranni_models.xla import QUICK_COMPILE, UNOPTIMISED

SHARED_SPREAD = 3.0  # prior standard deviations, in log-odds
OWN_SPREAD = 1.5
RANGE_MARGIN = 15  # added to the furthest hit, divided by the number of hits plus 1
MAX_SWINGS = 40_000

_STRIKE = ["boss_anim_id", "strike"]


class StrikeFit(NamedTuple):
    strikes: pl.DataFrame
    steps: pl.DataFrame  # each strike's steps, with the `strike_share` that falls on each
    iframes: Iframes
    overrun_effect: float  # on the log-odds that a strike has fallen by a given step


class _RawParams(NamedTuple):
    """Unconstrained, for the optimiser."""

    timing: Any  # [strike step], log-odds
    shared_reach: Any  # [term]
    own_reach: Any  # [strike, term]
    shared_linger: Any  # log-odds
    own_linger: Any  # [strike]
    iframes: Any
    overrun_effect: Any


class _StrikeParams(NamedTuple):
    share: Any
    reach: Any
    linger: Any
    iframes: Iframes
    overrun_effect: Any


class _Swings(NamedTuple):
    """The row of each hit and every row of each miss. A swing is one occurrence of a strike."""

    strike_step: np.ndarray
    swing: np.ndarray
    dist_to_boss: np.ndarray
    roll_age_steps: np.ndarray
    hero_state: np.ndarray
    overrun_steps: np.ndarray
    swing_hit: np.ndarray  # [swing]
    strike_of_step: np.ndarray  # [strike step]
    # The hits of swings with a gap near them. They still say when a strike falls.
    other_strike_step: np.ndarray
    other_overrun_steps: np.ndarray


def swing_rows(labelled: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """The rows on which a strike could land. A swing is `whole` if no gap is near it."""
    bad_read = pl.col("flagged") & ~pl.col("uncertain")
    whole = ~pl.col("uncertain").any() & pl.col("roll_known").first()
    return (
        labelled.with_columns(
            pl.col("dist_to_boss").shift(REACH_LAG_STEPS).backward_fill().over("episode_id"),
            distance_now="dist_to_boss",
        )
        .drop_nulls("dist_to_boss")
        .join(steps, on=["boss_anim_id", "move_step"], maintain_order="left")
        .with_columns(swing=pl.struct("move_run", "strike").rle_id())
        .filter(~bad_read.any().over("swing"))
        .with_columns(whole=whole.over("swing"))
        .filter(~pl.col("uncertain"))
    )


def fit_strikes(labelled: pl.DataFrame, hero: HeroProfile, step_hz: float) -> StrikeFit:
    steps = strike_steps(labelled).with_columns(
        strike_step=pl.int_range(pl.len()), strike_index=pl.struct(_STRIKE).rle_id()
    )
    rows = swing_rows(labelled, steps)
    share, reach, linger, iframes, overrun_effect = _maximise(
        _likelihood_rows(rows, steps), hero, step_hz
    )
    steps = steps.with_columns(strike_share=share)
    strikes = (
        steps.group_by(_STRIKE, maintain_order=True)
        .agg(mean_step=pl.col("move_step").dot("strike_share"))
        .join(_effects(rows, hero), on=_STRIKE, how="left", maintain_order="left")
        .fill_null(0)
        .with_columns(linger=linger)
        .hstack(pl.DataFrame(reach, schema=reach_columns(hero.staggers), orient="row"))
    )
    return StrikeFit(strikes, steps.drop("strike_step", "strike_index"), iframes, overrun_effect)


def _likelihood_rows(rows: pl.DataFrame, steps: pl.DataFrame) -> _Swings:
    stride = rows["swing"].n_unique() // MAX_SWINGS + 1
    rows = rows.filter(pl.col("swing") % stride == 0)
    others = rows.filter("hit", ~pl.col("whole"))
    rows = rows.filter("whole").with_columns(
        pl.col("swing").rle_id(), swing_hit=pl.col("hit").any().over("swing")
    )
    first_hit = pl.col("hit") & (pl.col("hit").cum_sum().over("swing") == 1)
    counted = rows.filter(first_hit | ~pl.col("swing_hit"))
    return _Swings(
        *(counted[name].to_numpy() for name in _Swings._fields[:6]),
        swing_hit=counted.unique("swing", maintain_order=True)["swing_hit"].to_numpy(),
        strike_of_step=steps["strike_index"].to_numpy(),
        other_strike_step=others["strike_step"].to_numpy(),
        other_overrun_steps=others["overrun_steps"].to_numpy(),
    )


def _maximise(rows: _Swings, hero: HeroProfile, step_hz: float) -> _StrikeParams:
    columns = reach_columns(hero.staggers)
    strikes = int(rows.strike_of_step[-1]) + 1
    shapes = [len(rows.strike_of_step), len(columns), (strikes, len(columns)), (), strikes, 4, ()]
    start, unravel = ravel_pytree(_RawParams(*(np.zeros(shape, np.float32) for shape in shapes)))
    # A tight prior, so that the i-frames and not reach explain what rolls do for all strikes.
    shared_spread = np.array(
        [0.5 if "_roll_" in name else SHARED_SPREAD for name in columns], np.float32
    )
    spreads = _RawParams(5.0, shared_spread, OWN_SPREAD, SHARED_SPREAD, OWN_SPREAD, 5.0, 5.0)
    terms = jax.jit(reach_terms, static_argnums=3, compiler_options=UNOPTIMISED)(
        rows.dist_to_boss, rows.roll_age_steps / step_hz, rows.hero_state, len(hero.staggers)
    )

    def model(flat: jax.Array) -> _StrikeParams:
        return _constrain(unravel(flat), rows.strike_of_step, hero.iframes_s, step_hz)

    @jax.jit(compiler_options=QUICK_COMPILE)
    @jax.value_and_grad
    def loss(flat: jax.Array, terms: jax.Array) -> jax.Array:
        scaled = (x / spread for x, spread in zip(unravel(flat), spreads, strict=True))
        return sum((x**2).sum() for x in scaled) / 2 - _log_likelihood(model(flat), rows, terms)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(flat.astype(np.float32), terms)
        return float(value), np.asarray(gradient, np.float64)

    best = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 300})
    return jax.device_get(jax.jit(model, compiler_options=UNOPTIMISED)(best.x.astype(np.float32)))


def _constrain(
    fitted: _RawParams, strike_of_step: np.ndarray, iframes_s: float, step_hz: float
) -> _StrikeParams:
    """All zeros give the game's frame data. The scales even out the optimiser's steps."""
    weight = jnp.exp(fitted.timing)
    total = jax.ops.segment_sum(weight, strike_of_step, len(fitted.own_reach))
    start_s, end_s = 0.05 + 0.02 * fitted.iframes[0], 0.05 + iframes_s + 0.02 * fitted.iframes[1]
    return _StrikeParams(
        share=weight / total[strike_of_step],
        reach=fitted.shared_reach + fitted.own_reach,
        linger=jax.nn.sigmoid(fitted.shared_linger + fitted.own_linger),
        iframes=Iframes(start_s * step_hz, end_s * step_hz, *jnp.exp(fitted.iframes[2:] / 5) / 4),
        overrun_effect=fitted.overrun_effect / 5,
    )


def _log_likelihood(model: _StrikeParams, rows: _Swings, terms: jax.Array) -> jax.Array:
    order = np.arange(len(rows.strike_of_step))
    same_strike = rows.strike_of_step[:, None] == rows.strike_of_step
    fallen = [(same_strike & (order <= order[:, None] - ago)) @ model.share for ago in (2, 1, 0)]
    odds = jnp.exp(model.overrun_effect * rows.overrun_steps)
    before, start, until = (scale_odds(share[rows.strike_step], odds) for share in fallen)
    strike = rows.strike_of_step[rows.strike_step]
    lands = jax.nn.sigmoid((model.reach[strike] * terms).sum(axis=1)) * exposed_share(
        model.iframes, rows.roll_age_steps, until - start, (start - before) * model.linger[strike]
    )
    p_hit = jnp.clip(jax.ops.segment_sum(lands, rows.swing, len(rows.swing_hit)), 0, 1)
    whole = jnp.log(jnp.where(rows.swing_hit, p_hit, 1 - p_hit) + 1e-4).sum()
    if not len(rows.other_strike_step):
        return whole
    odds = jnp.exp(model.overrun_effect * rows.other_overrun_steps)
    start, until = (scale_odds(share[rows.other_strike_step], odds) for share in fallen[1:])
    return whole + jnp.log(jnp.maximum(until - start, 0) + 1e-4).sum()


def _effects(rows: pl.DataFrame, hero: HeroProfile) -> pl.DataFrame:
    """How often each strike was swung and hit, its damage, range and staggers."""
    caused = pl.col("into_state").filter("hit", "stagger_seen")
    return rows.group_by(_STRIKE).agg(
        swings=pl.col("swing").filter("whole").n_unique(),
        hits=pl.col("hit").filter("whole").sum(),
        damage=pl.col("damage_taken").filter("hit").mean().round(),
        # The furthest of a few hits falls short of the furthest possible.
        range=pl.col("distance_now").filter("hit").max() + RANGE_MARGIN / (pl.col("hit").sum() + 1),
        **{
            f"causes_{name}": (caused == state).mean()
            for state, name in enumerate(hero.staggers, FIRST_STAGGER)
        },
    )
