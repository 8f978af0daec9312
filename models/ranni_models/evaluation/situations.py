"""Situations: the rows whose chance of a hit the twin is likely to misjudge in the same way."""

import numpy as np
import polars as pl
from scipy import sparse

from ranni_features.runs import FIRST_STAGGER
from ranni_models.evaluation.twin_rows import (
    REACH_DISTANCE,
    ROLL_BEGINS,
    WAS_HIT,
    earlier,
    latest,
    of_cell,
    steps_into_strike,
    steps_since,
)
from ranni_models.twin.tables import Twin

ROLL_EFFECT_S = 1.15  # A roll is told apart by its age in steps for this long, and then by RESTS_S.
RESTS_S = (
    1.75,
    2.65,
)  # A hero who last rolled longer ago faces the boss more squarely.
CROWDED_S = 1.3  # A roll this soon after a hit or another roll starts less predictably.
DISTANCE_EDGES = (2.2, 4.5)
CLEAN, CROWDED, BUFFERED = range(3)

SITUATION = (
    *("boss_anim_id", "move_step", "strike", "landed"),
    *("roll_age", "roll_phase", "roll_kind", "band", "staggered"),
)
_STRIKE, _CELL = ("boss_anim_id", "strike", "landed"), ("boss_anim_id", "move_step", "landed")
# The twin's error is taken to be a sum of effects. Each is shared by the situations that agree in
# some columns, and has this standard deviation, in units of one row's own noise.
EFFECTS = {
    ("striking", "landed", "roll_age"): 0.3,
    ("striking", "landed", "roll_age", "roll_kind"): 0.3,
    _STRIKE: 0.05,
    (*_STRIKE, "roll_phase"): 0.05,
    (*_STRIKE, "roll_age"): 0.05,
    (*_STRIKE, "roll_age", "roll_kind"): 0.05,
    (*_STRIKE, "band", "staggered"): 0.05,
    _CELL: 0.05,
    (*_CELL, "roll_age"): 0.05,
}


def situations(twin: Twin, rows: pl.DataFrame) -> pl.DataFrame:
    """`SITUATION` for each row, from that row and those before it, with `danger` and `hit`.

    `landed` says that this strike has hit already. `danger` is the share of it that falls here.
    """
    moves, step_hz, age = twin.moves, twin.step_hz, pl.col("roll_age_steps")
    effect_steps, iframes_end = round(ROLL_EFFECT_S * step_hz), twin.constant("iframes_until_steps")
    rested = sum(pl.col("since_roll") >= x * step_hz for x in RESTS_S)
    recent = age.round() <= effect_steps
    gap_steps = pl.min_horizontal(earlier(pl.col("since_roll")) + 1, pl.col("since_hit"))
    kind = pl.when(age > 0).then(BUFFERED).when(gap_steps < CROWDED_S * step_hz).then(CROWDED)
    return rows.with_columns(
        since_roll=steps_since(ROLL_BEGINS), since_hit=steps_since(WAS_HIT) + 1
    ).select(
        pl.col("boss_anim_id").cast(pl.Int32),
        "hit",
        move_step=of_cell(moves["move_step"].cast(pl.Int16)),
        strike=of_cell(moves["strike"].cast(pl.Int8)),
        landed=(pl.col("since_hit") <= steps_into_strike(twin)).fill_null(False),
        roll_age=pl.when(recent).then(age.round()).otherwise(effect_steps + 1 + rested).cast(int),
        roll_phase=pl.when(recent)
        .then((age >= 0.5).cast(int) + (age > iframes_end))
        .otherwise(3 + (rested > 0)),
        roll_kind=recent * latest(kind.otherwise(CLEAN), ROLL_BEGINS, CLEAN),
        band=sum(edge <= REACH_DISTANCE for edge in DISTANCE_EDGES),
        staggered=pl.col("hero_state") >= FIRST_STAGGER,
        danger=of_cell(moves["strike_share"].cast(pl.Float32)),
    )


def effects(table: pl.DataFrame) -> sparse.csr_array:
    """[situation, effect], with each effect's standard deviation where it applies."""
    table = table.with_columns(striking=pl.col("strike").is_not_null(), row=pl.int_range(pl.len()))
    blocks = []
    for columns, spread in EFFECTS.items():
        level = table.select(pl.first("row").over(columns).rank("dense") - 1).to_series()
        entries = np.full(len(table), spread), (np.arange(len(table)), level.to_numpy())
        blocks.append(sparse.csr_array(entries))
    return sparse.csr_array(sparse.hstack(blocks))
