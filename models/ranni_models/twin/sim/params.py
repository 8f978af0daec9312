"""A twin's tables as dense arrays. A cell is one step of one boss animation."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ranni_models.twin.mechanics.distance import band_columns, situation_columns
from ranni_models.twin.mechanics.hero import HeroTiming
from ranni_models.twin.mechanics.hits import Iframes, reach_columns
from ranni_models.twin.mechanics.stamina import StaminaRules
from ranni_models.twin.tables import Twin

FORECAST_BANDS = 3  # the nearest, where strikes reach
SITUATION_PRIOR_ROWS = 2  # shrinks each situation's transitions towards those of all situations


class TwinParams(NamedTuple):
    step_hz: Any
    timing: HeroTiming
    iframes: Iframes
    stamina: StaminaRules
    hero_anim_ids: Any  # [hero state]
    start_cell: Any
    start_distance: Any
    contact_distance: Any
    boss_anim_ids: Any  # [cell]
    successors: Any  # [cell, choice]: cells
    successor_cdf: Any  # [cell, situation, choice]
    successor_delay: Any  # [cell, choice]: the factor on the odds that its strikes come later
    boss_motion: Any  # [cell, band, (touch, drift, spread)]
    hero_motion: Any  # [phase, band, (touch, drift, spread)]
    noise: Any  # [quantile, band]
    strike: Any  # [cell]: row of the strike tables
    strike_span: Any  # [cell, 3]: the strike time's CDF two cells ago, one cell ago, and now
    linger: Any  # [strike]
    reach: Any  # [strike, term]
    damage: Any  # [strike]
    strike_range: Any  # [strike]
    stagger_cdf: Any  # [strike, stagger]


def twin_params(twin: Twin) -> TwinParams:
    hero = twin.card.hero
    constants = {name: np.float32(value) for name, value in twin.constants.iter_rows()}
    constants |= {column.name: _floats(column) for column in twin.staggers.drop("stagger")}
    cells = twin.moves.with_row_index("cell").join(
        twin.strikes.select("boss_anim_id", "strike").with_row_index("strike_row"),
        on=["boss_anim_id", "strike"],
        how="left",
        maintain_order="left",
    )
    share = pl.col("strike_share").fill_null(0)
    until = (share.cum_sum() / share.sum()).over("strike_row").fill_nan(0)
    span = cells.select(
        until.shift(2, fill_value=0).over("strike_row").alias("before"),
        until.shift(1, fill_value=0).over("strike_row").alias("start"),
        until.alias("until"),
    )
    state_ids = [hero.roll_anim_ids, *(stagger.anim_ids for stagger in hero.staggers.values())]
    anim_ids = cells["boss_anim_id"].to_numpy().astype(np.int32)
    successors, successor_cdf, overrun_steps = _successors(cells, twin.transitions)
    causes = twin.strikes.select(f"causes_{name}" for name in hero.staggers)
    return TwinParams(
        step_hz=np.float32(twin.step_hz),
        timing=HeroTiming(*(constants[name] for name in HeroTiming._fields)),
        iframes=Iframes(*(constants[name] for name in Iframes._fields)),
        stamina=_stamina_rules(twin),
        hero_anim_ids=np.array([hero.run_anim_id, *(ids[0][0] for ids in state_ids)], np.int32),
        start_cell=np.int32((anim_ids == twin.card.start_anim_id).argmax()),
        start_distance=constants["start_distance"],
        contact_distance=constants["contact_distance"],
        boss_anim_ids=anim_ids,
        successors=successors,
        successor_cdf=successor_cdf,
        successor_delay=np.exp(-constants["overrun_effect"] * overrun_steps),
        boss_motion=_motion(cells),
        hero_motion=_motion(twin.footwork),
        noise=_floats(twin.noise.select(band_columns("noise"))),
        strike=cells["strike_row"].fill_null(0).to_numpy().astype(np.int32),
        strike_span=_floats(span),
        linger=_floats(twin.strikes["linger"]),
        reach=_floats(twin.strikes.select(reach_columns(hero.staggers))),
        damage=_floats(twin.strikes["damage"]).clip(1),
        strike_range=_floats(twin.strikes["range"]),
        stagger_cdf=_floats(causes).cumsum(axis=1),
    )


def _stamina_rules(twin: Twin) -> StaminaRules:
    usual = {
        name: (low + high) / 2 for name, low, high in twin.abilities["name", "low", "high"].rows()
    }
    per_step, pause_steps = (
        usual["stamina_per_s"] / twin.step_hz,
        usual["stamina_pause_s"] * twin.step_hz,
    )
    return StaminaRules(*np.array([usual["roll_stamina"], per_step, pause_steps], np.float32))


def _successors(cells: pl.DataFrame, transitions: pl.DataFrame) -> tuple[np.ndarray, ...]:
    bounds = cells.group_by(next_anim_id="boss_anim_id").agg(
        first=pl.col("cell").min(), last=pl.col("cell").max()
    )
    goes_on = pl.col("next_anim_id") == pl.col("boss_anim_id")
    edges = (
        transitions.join(cells, on=["boss_anim_id", "move_step"], maintain_order="left")
        .join(bounds, on="next_anim_id", maintain_order="left")
        .with_columns(
            to=pl.when(goes_on)
            .then(pl.min_horizontal(pl.col("cell") + 1, "last"))
            .otherwise("first"),
            choice=pl.int_range(pl.len()).over("cell"),
            # Seen going on only at an episode's end, a move's last step would repeat for ever.
            stuck=goes_on & (pl.col("cell") == pl.col("last")) & (pl.len().over("cell") == 1),
        )
        .filter(~pl.col("stuck"))
    )
    cell, choice = edges["cell"].to_numpy(), edges["choice"].to_numpy()
    commonest_move = cells.filter(pl.col("move_step") == 0).sort("rows", "cell")["cell"][-1]
    successors = np.full((len(cells), choice.max() + 1), commonest_move, np.int32)
    successors[cell, choice] = edges["to"].to_numpy()
    counts = np.zeros((*successors.shape, len(situation_columns())))
    counts[cell, choice] = edges.select(situation_columns()).to_numpy()
    counts[counts.sum(axis=(1, 2)) == 0, 0] = 1
    anywhere = counts.sum(axis=2, keepdims=True) / counts.sum(axis=(1, 2), keepdims=True)
    cumulative = (counts + SITUATION_PRIOR_ROWS * anywhere).cumsum(axis=1)
    overrun_steps = np.zeros(successors.shape, np.float32)
    overrun_steps[cell, choice] = edges["overrun_steps"].to_numpy()
    cdf = (cumulative / cumulative[:, -1:]).swapaxes(1, 2).astype(np.float32)
    return successors, cdf, overrun_steps


def _motion(table: pl.DataFrame) -> np.ndarray:
    return np.stack(
        [_floats(table.select(band_columns(x))) for x in ("touch", "drift", "spread")], axis=-1
    )


def _floats(table: pl.DataFrame | pl.Series) -> np.ndarray:
    return np.ascontiguousarray(table.to_numpy(), np.float32)


def forecast_strikes(twin: TwinParams, steps: int) -> np.ndarray:
    """[cell, k]: the probability that a strike falls k + 1 steps later, on an unstaggered hero."""
    probs = np.diff(twin.successor_cdf[:, :FORECAST_BANDS], prepend=0).mean(axis=1)
    ahead = [twin.strike_span[:, 2] - twin.strike_span[:, 1]]
    for _ in range(steps):
        ahead.append((probs * ahead[-1][twin.successors]).sum(axis=1))
    return np.stack(ahead[1:], axis=1)
