"""Fitting the boss's choice and length of moves, and how the distance changes."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ranni_datasets.game.profile import HeroProfile
from ranni_models.twin.mechanics.distance import (
    BANDS,
    NOISE_QUANTILES,
    band_columns,
    band_of,
    phase_names,
    phase_of,
    situation_columns,
    situation_of,
)

MAX_MOVE_S = 10  # later steps of a move share one row
PRIOR_ROWS = 4  # the weight of the prior in each shrunken mean, in rows
CONTACT_QUANTILE = 0.1  # the hero runs at the boss, so distances pile up where their bodies touch
CONTACT_MARGIN = 0.08
CELL = ["boss_anim_id", "move_step"]
EDGE = [*CELL, "next_anim_id"]
OVERRUN_REACH_STEPS = 2  # endings further apart are separate branches of a combo


class DistanceFit(NamedTuple):
    moves: pl.DataFrame
    footwork: pl.DataFrame
    noise: pl.DataFrame
    contact_distance: float


class _Groups(NamedTuple):
    """Where each observation falls in a table of [row, band]."""

    row: np.ndarray
    band: np.ndarray
    row_count: int

    def where(self, kept: np.ndarray) -> _Groups:
        return _Groups(self.row[kept], self.band[kept], self.row_count)

    def look_up(self, table: np.ndarray) -> np.ndarray:
        return table[self.row, self.band]

    def means(self, values: np.ndarray, prior: float = 0) -> np.ndarray:
        """Each mean is shrunk towards its neighbouring bands, and those towards `prior`."""
        index, bands = self.row.astype(np.int64) * len(BANDS) + self.band, np.arange(len(BANDS))
        sums, counts = (
            np.bincount(index, weights, self.row_count * len(BANDS)).reshape(-1, len(BANDS))
            for weights in (values, None)
        )
        nearby = 0.2 ** np.abs(np.subtract.outer(bands, bands))
        fallback = (sums @ nearby + prior) / (counts @ nearby + 1)
        return (sums + PRIOR_ROWS * fallback) / (counts + PRIOR_ROWS)


def step_pairs(labelled: pl.DataFrame, step_hz: float) -> pl.DataFrame:
    """Clean rows, each with what the next row held."""
    return labelled.with_columns(
        pl.col("move_step").clip(upper_bound=round(MAX_MOVE_S * step_hz)),
        next_anim_id=pl.col("boss_anim_id").shift(-1),
        change=pl.col("dist_to_boss").diff().shift(-1),
        band=band_of(labelled["dist_to_boss"].to_numpy()),
    ).filter(~pl.col("flagged"), ~pl.col("flagged").shift(-1), ~pl.col("last"))


def count_transitions(pairs: pl.DataFrame) -> pl.DataFrame:
    """How often each step of a move led to each animation, its own included, by situation."""
    situation = situation_of(pairs["dist_to_boss"].to_numpy(), pairs["hero_state"].to_numpy())
    counts = {name: (pl.col("situation") == i).sum() for i, name in enumerate(situation_columns())}
    known = pl.col("next_anim_id").is_in(pairs["boss_anim_id"].unique().implode())
    edges = pairs.with_columns(situation=situation).filter(known).group_by(EDGE).agg(**counts)
    passed_through = _unread_cells(pairs).with_columns(next_anim_id="boss_anim_id")
    edges = pl.concat([edges, passed_through], how="diagonal").fill_null(0)
    return edges.join(_overruns(edges), on=EDGE, how="left").fill_null(0).sort(EDGE)


def _unread_cells(pairs: pl.DataFrame) -> pl.DataFrame:
    """Steps of a move seen only on flagged rows. The move must still pass through them."""
    steps = pl.int_range(pl.col("move_step").max() + 1).cast(pairs["move_step"].dtype)
    every = pairs.group_by("boss_anim_id").agg(move_step=steps).explode("move_step")
    return every.join(pairs, on=CELL, how="anti")


def _overruns(edges: pl.DataFrame) -> pl.DataFrame:
    """How much later than usual one move gave way to another.

    A change of animation is read up to a step early or late. If one move ran long, the next was
    seen late, and its strikes will seem to come early.
    """
    endings = edges.filter(pl.col("next_anim_id") != pl.col("boss_anim_id")).select(
        *EDGE, count=pl.sum_horizontal(situation_columns())
    )
    gap = pl.col("move_step").cast(pl.Int64) - pl.col("move_step_right")
    weight = pl.col("count_right")
    return (
        endings.join(endings, on=["boss_anim_id", "next_anim_id"])
        .filter(gap.abs() <= OVERRUN_REACH_STEPS)
        .group_by(EDGE)
        .agg(overrun_steps=(gap * weight).sum() / (weight.sum() + PRIOR_ROWS))
    )


def label_overruns(labelled: pl.DataFrame, transitions: pl.DataFrame) -> pl.DataFrame:
    """Add to every row the overrun with which its move began."""
    edges = labelled.select(*CELL, next_anim_id=pl.col("boss_anim_id").shift(-1))
    ending = edges.join(transitions, on=EDGE, how="left", maintain_order="left")["overrun_steps"]
    ending = pl.when(~pl.col("untimed")).then(ending)
    beginning = pl.when(pl.col("move_step") == 0).then(ending.shift().fill_null(0))
    return labelled.with_columns(overrun_steps=beginning.forward_fill())


def fit_distance(pairs: pl.DataFrame, hero: HeroProfile, step_hz: float) -> DistanceFit:
    """Either the two end up touching, or the distance drifts, with heavy-tailed noise.

    The probability of touching and the drift are each a sum of the boss's part and the hero's.
    """
    seen = pairs.group_by(CELL).len("rows")
    moves = pl.concat([seen, _unread_cells(pairs)], how="diagonal").fill_null(0).sort(CELL)
    cells = pairs.join(moves.with_row_index("cell"), on=CELL, maintain_order="left")["cell"]
    phases = phase_names(hero.staggers)
    phase = phase_of(pairs["roll_age_steps"].to_numpy() / step_hz, pairs["hero_state"].to_numpy())
    band, distance, change = (pairs[x].to_numpy() for x in ("band", "dist_to_boss", "change"))
    by_cell = _Groups(cells.to_numpy(), band, len(moves))
    by_phase = _Groups(phase, band, len(phases))
    contact_distance = float(np.quantile(distance, CONTACT_QUANTILE))
    apart = distance + change > contact_distance + CONTACT_MARGIN

    boss_touch, hero_touch = _fit_sum(1.0 - apart, by_cell, by_phase)
    by_cell, by_phase, change = by_cell.where(apart), by_phase.where(apart), change[apart]
    boss_drift, hero_drift = _fit_sum(change, by_cell, by_phase)
    residual = change - by_cell.look_up(boss_drift) - by_phase.look_up(hero_drift)
    size = np.abs(residual) + 1e-3
    hero_spread = by_phase.means(size, prior=size.mean())
    boss_spread = by_cell.means(size / by_phase.look_up(hero_spread), prior=1)
    noise = residual / (by_phase.look_up(hero_spread) * by_cell.look_up(boss_spread))
    return DistanceFit(
        moves.hstack(_by_band(touch=boss_touch, drift=boss_drift, spread=boss_spread)),
        pl.DataFrame({"phase": phases}).hstack(
            _by_band(touch=hero_touch, drift=hero_drift, spread=hero_spread)
        ),
        _noise_quantiles(noise, by_cell.band),
        contact_distance,
    )


def _fit_sum(values: np.ndarray, boss: _Groups, hero: _Groups) -> tuple[np.ndarray, np.ndarray]:
    hero_part = hero.means(values)
    for _ in range(3):
        hero_part = hero.means(values - boss.look_up(boss.means(values - hero.look_up(hero_part))))
    return boss.means(values - hero.look_up(hero_part)), hero_part


def _noise_quantiles(noise: np.ndarray, band: np.ndarray) -> pl.DataFrame:
    levels = (np.arange(NOISE_QUANTILES) + 0.5) / NOISE_QUANTILES
    samples = (noise[band == b] if (band == b).any() else noise for b in range(len(BANDS)))
    quantiles = np.transpose([np.quantile(sample, levels) for sample in samples])
    return pl.DataFrame({"quantile": levels}).hstack(_by_band(noise=quantiles))


def _by_band(**tables: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(
        {
            name: values
            for prefix, table in tables.items()
            for name, values in zip(band_columns(prefix), table.T, strict=True)
        }
    )
