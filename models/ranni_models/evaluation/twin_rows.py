"""Play as a twin sees it, in the same columns whether it was simulated or recorded.

Rows are sorted by episode and step. A `cell` is a row of the twin's `moves`, and is null in a move
that the twin lacks.
"""

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl

from ranni_models.policies.policy import Policy
from ranni_models.twin.fitting.hero import label_rolls, label_staggers
from ranni_models.twin.mechanics.hits import REACH_LAG_STEPS, exposed_share, reach_terms, scale_odds
from ranni_models.twin.sim.dodge import simulate_openly
from ranni_models.twin.sim.params import TwinParams
from ranni_models.twin.tables import Twin
from ranni_models.xla import UNOPTIMISED

# Episodes to a call. Training's last check has the same size, so it leaves this compiled.
BATCH_EPISODES = 64
LONG_AGO_STEPS = 10_000
PHASES = (np.arange(48, dtype=np.float32) + 0.5) / 48  # quantiles of how late a move strikes
SURPRISE = 1e-3  # the likelihood of an outcome that the twin thinks impossible
FORECAST_ROWS = 2**13


def played_rows(params: TwinParams, policy: Policy, batches: int, seed: int) -> pl.DataFrame:
    """The policy's play in the twin. Each seed gives other episodes."""
    seeds = np.random.default_rng(seed).integers(2**31, size=batches).tolist()
    parts = [simulate_openly(params, policy, BATCH_EPISODES, one) for one in seeds]
    seen, inner = jax.tree.map(lambda *x: np.concatenate(x), *parts)
    episode, step = np.indices(seen.dodge.shape, np.int32)
    columns = {"episode_id": episode, "step": step, **seen._asdict(), **inner._asdict()}
    return pl.DataFrame({name: x.ravel() for name, x in columns.items()}).with_columns(
        hit=pl.col("damage_taken") > 0, flagged=False
    )


def recorded_rows(twin: Twin, params: TwinParams, labelled: pl.DataFrame) -> pl.DataFrame:
    """Add what the twin would have known, by replaying the recorded keys and hits through it."""
    cells = twin.moves.with_row_index("cell").group_by("boss_anim_id")
    bounds = cells.agg(first_cell=pl.min("cell"), last_cell=pl.max("cell"))
    cell = (pl.col("first_cell") + pl.col("move_step")).clip(upper_bound="last_cell")
    return (
        label_rolls(params.timing, label_staggers(labelled, twin.step_hz), twin.step_hz)
        .join(bounds, on="boss_anim_id", how="left", maintain_order="left")
        .with_columns(cell=cell.cast(pl.Int32))
        .drop("first_cell", "last_cell")
    )


def latest(value: pl.Expr, where: pl.Expr, default: pl.Expr | int | None) -> pl.Expr:
    """`value` on the episode's latest row, this one included, where the condition held."""
    return pl.when(where).then(value).when(pl.col("step") == 0).then(default).forward_fill()


def steps_since(event: pl.Expr) -> pl.Expr:
    return pl.col("step") - latest(pl.col("step"), event, -LONG_AGO_STEPS)


def earlier(value: pl.Expr, steps: int = 1) -> pl.Expr:
    """That many rows before, or on the episode's first row."""
    first = latest(value, pl.lit(False), value)
    return pl.when(pl.col("step") >= steps).then(value.shift(steps)).otherwise(first)


def of_cell(column: pl.Series) -> pl.Expr:
    """Each row's value of a column of the twin's `moves`."""
    return pl.lit(column).gather(pl.col("cell"))


def steps_into_strike(twin: Twin) -> pl.Expr:
    """From 0 on the first step where a strike can fall; null outside one."""
    count = pl.int_range(pl.len()).over("boss_anim_id", "strike")
    return of_cell(twin.moves.select(pl.when(pl.col("strike") >= 0).then(count)).to_series())


ROLL_BEGINS = pl.col("roll_age_steps") < 1
WAS_HIT = pl.col("hit").shift(fill_value=False) & (pl.col("step") > 0)
REACH_DISTANCE = earlier(pl.col("dist_to_boss"), REACH_LAG_STEPS)


def hit_forecast(twin: Twin, params: TwinParams, recorded: pl.DataFrame) -> np.ndarray:
    """The twin's probability of a hit on each recorded row, given that row and those before it.

    How late a move strikes is hidden. It is inferred from the hits and misses of the move so far.
    """
    rows = recorded.with_columns(
        row=pl.int_range(pl.len()), distance=REACH_DISTANCE, delay=_delay(params, recorded)
    ).filter(of_cell(twin.moves["strike"]).is_not_null())
    forecast = np.zeros(len(recorded))
    if rows.is_empty():
        return forecast
    inputs = rows.select(
        "cell", "hero_state", pl.col("distance", "roll_age_steps", "delay").cast(pl.Float32)
    )
    chunks = np.resize(np.arange(len(rows)), (-(-len(rows) // FORECAST_ROWS), FORECAST_ROWS))
    chances = [_hit_chances(params, *(x.to_numpy() for x in inputs[chunk])) for chunk in chunks]
    chance = np.concatenate(chances)[: len(rows)]
    hit, known = (x.to_numpy()[:, None] for x in (rows["hit"], ~rows["uncertain"]))
    evidence = known * np.log(np.where(hit, chance, 1 - chance).clip(0) + SURPRISE)
    before = evidence.cumsum(axis=0, dtype=float) - evidence
    runs = rows["move_run"].to_numpy()
    before -= before[runs.searchsorted(runs)]
    belief = np.exp(before - before.max(axis=1, keepdims=True))
    forecast[rows["row"].to_numpy()] = (belief * chance).sum(axis=1) / belief.sum(axis=1)
    return forecast


def _delay(params: TwinParams, recorded: pl.DataFrame) -> pl.Expr:
    """The factor on the odds of a late strike with which each row's move began."""
    begins = pl.col("move_step") == 0
    starts = recorded.select(
        "cell",
        before=pl.col("cell").shift(),
        row=pl.int_range(pl.len()),
        seen=begins & (pl.col("step") > 0),
    )
    cell, before, row, _ = (x.to_numpy() for x in starts.filter("seen").drop_nulls())
    chosen = params.successors[before] == cell[:, None]
    delay = np.ones(len(recorded), np.float32)
    delay[row] = np.where(chosen.any(axis=1), params.successor_delay[before, chosen.argmax(1)], 1)
    return pl.when(begins).then(pl.Series(delay)).forward_fill()


@jax.jit(compiler_options=UNOPTIMISED)
def _hit_chances(params: TwinParams, *rows: jax.Array) -> jax.Array:
    """[row, phase]"""
    cell, hero_state, distance, roll_age_steps, delay = rows
    strike, phase = params.strike[cell], scale_odds(jnp.asarray(PHASES), delay[:, None])
    before, start, until = params.strike_span[cell].T[..., None]
    falls_now = (start <= phase) & (phase < until)
    lingers_on = ((before <= phase) & (phase < start)) * params.linger[strike, None]
    staggers = params.stagger_cdf.shape[1]
    terms = reach_terms(distance, roll_age_steps / params.step_hz, hero_state, staggers)
    reaches = jax.nn.sigmoid((terms * params.reach[strike]).sum(axis=1, keepdims=True))
    return reaches * exposed_share(params.iframes, roll_age_steps[:, None], falls_now, lingers_on)
