"""From a twin's tables to what the observation encoder looks up."""

import numpy as np
import polars as pl

from ranni_features.runs import state_ranges
from ranni_models.observations.tables import (
    FORECAST_STEPS,
    HERO_CLOCK_STEPS,
    EncoderParams,
    EncoderTables,
)
from ranni_models.twin.sim.fight import FIELD_RESOLUTION, OPEN_GROUND
from ranni_models.twin.sim.params import forecast_strikes, twin_params
from ranni_models.twin.tables import Twin


def encoder_params(twin: Twin) -> EncoderParams:
    tables = encoder_tables(twin)
    cells = twin.moves.join(
        twin.strikes, on=["boss_anim_id", "strike"], how="left", maintain_order="left"
    )
    ranges = cells.select(pl.col("range").backward_fill().over("boss_anim_id").fill_null(0))
    return EncoderParams(
        tables,
        (twin.card.boundary or OPEN_GROUND).field(FIELD_RESOLUTION),
        np.pad(ranges.to_series().to_numpy().astype(np.float32), (tables.first_token[1], 0)),
    )


def encoder_tables(twin: Twin) -> EncoderTables:
    moves = twin.moves.group_by("boss_anim_id").agg(steps=pl.len()).sort("boss_anim_id")
    ranges = state_ranges(twin.card.hero)
    steps = np.array([1, *moves["steps"]], np.int32)
    ends = (max(ranges) + 1) * HERO_CLOCK_STEPS + steps.cumsum(dtype=np.int32)
    hero_ranges = [(*span, state) for state, spans in ranges.items() for span in spans]
    anim_ids, starts = moves["boss_anim_id"].to_numpy().astype(np.int32), ends - steps
    edges = twin.transitions
    move, next_move = (
        1 + anim_ids.searchsorted(edges[x]) for x in ("boss_anim_id", "next_anim_id")
    )
    overrun_steps = np.zeros((ends[-1], len(steps)), np.float32)
    overrun_steps[starts[move] + edges["move_step"].to_numpy(), next_move] = edges["overrun_steps"]
    first = int(starts[1])  # the token of the first known move
    forecast = np.pad(forecast_strikes(twin_params(twin), FORECAST_STEPS), ((first, 0), (0, 0)))
    later = pl.col("move_step") < pl.col("move_step").filter(pl.col("strike").is_not_null()).max()
    to_come = twin.moves.select(later.over("boss_anim_id").fill_null(False)).to_series().to_numpy()
    return EncoderTables(
        anim_ids,
        starts,
        ends - 1,
        overrun_steps,
        forecast,
        np.pad(to_come, (first, 0)),
        np.array(hero_ranges, np.int32),
    )
