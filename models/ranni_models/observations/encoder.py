"""The one observation encoder, for the twin, recordings and the live game.

It keeps its own clocks, so it needs nothing but what the game's memory and our keys supply.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from jax import Array

from ranni_features.runs import state_ranges
from ranni_models.observations.raw import UNKNOWN_ANIM_ID, Policy, Reading, replay
from ranni_models.twin.sim.hits import DISTANCE_KNOTS, distance_ramps
from ranni_models.twin.sim.params import forecast_strikes, twin_params
from ranni_models.twin.tables import Twin

PRESS_HISTORY_STEPS = 12
HIT_HISTORY_STEPS = 3  # after this the stagger shows
HERO_CLOCK_STEPS = 24
FORECAST_SCALE = 3  # brings its peaks to about 1
FORECAST_STEPS = 12
GLITCH_STEPS = 2  # an unknown animation this short is a bad read


class Observation(NamedTuple):
    features: Any  # float
    tokens: Any  # int; each is embedded


class EncoderTables(NamedTuple):
    """Boss move 0 stands for every unknown animation."""

    boss_anim_ids: Any  # [move - 1]
    first_token: Any  # [move]
    last_token: Any  # [move]
    overrun_steps: Any  # [token, move]: how late it is for that step to give way to that move
    forecast: Any  # [token, steps ahead]: the chance that a strike falls then
    strike_to_come: Any  # [token]: at a later step of the same move
    hero_ranges: Any  # [range, (lowest id, highest id, hero state)]


class Memory(NamedTuple):
    move: Array
    move_step: Array
    overrun_steps: Array
    unknown_steps: Array
    hero_state: Array
    hero_step: Array
    distance: Array
    presses: Array  # bits, the latest lowest
    hits: Array


def build_tables(twin: Twin) -> EncoderTables:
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
    forecast = np.pad(forecast_strikes(twin_params(twin), FORECAST_STEPS), ((starts[1], 0), (0, 0)))
    later = pl.col("move_step") < pl.col("move_step").filter(pl.col("strike").is_not_null()).max()
    to_come = twin.moves.select(later.over("boss_anim_id").fill_null(False)).to_series().to_numpy()
    return EncoderTables(
        anim_ids,
        starts,
        ends - 1,
        overrun_steps,
        forecast,
        np.pad(to_come, (starts[1], 0)),
        np.array(hero_ranges, np.int32),
    )


def token_count(vocabulary: EncoderTables) -> int:
    return int(vocabulary.last_token[-1]) + 1


def move_of(vocabulary: EncoderTables, anim_ids: np.ndarray) -> np.ndarray:
    place = vocabulary.boss_anim_ids.searchsorted(anim_ids)
    return np.where(np.isin(anim_ids, vocabulary.boss_anim_ids), place + 1, 0)


def move_of_token(vocabulary: EncoderTables, boss_tokens: np.ndarray) -> np.ndarray:
    return vocabulary.last_token.searchsorted(boss_tokens)


def blank_memory() -> Memory:
    zero, before = jnp.int32(0), jnp.int32(-1)
    return Memory(zero, before, jnp.float32(0), zero, zero, before, jnp.float32(0), zero, zero)


def remember(vocabulary: EncoderTables, memory: Memory, reading: Reading) -> Memory:
    matches = vocabulary.boss_anim_ids == reading.boss_anim_id
    read_move = (matches * jnp.arange(1, len(matches) + 1)).sum()
    unknown_steps = jnp.where(read_move == 0, memory.unknown_steps + 1, 0)
    move = jnp.where((read_move == 0) & (unknown_steps <= GLITCH_STEPS), memory.move, read_move)
    overrun_steps = vocabulary.overrun_steps[boss_token(vocabulary, memory), move]
    lowest, highest, states = vocabulary.hero_ranges.T
    hero_state = (
        states * (lowest <= reading.hero_anim_id) * (reading.hero_anim_id <= highest)
    ).max()
    return Memory(
        move=move,
        move_step=jnp.where(move == memory.move, memory.move_step + 1, 0),
        overrun_steps=jnp.where(move == memory.move, memory.overrun_steps, overrun_steps),
        unknown_steps=unknown_steps,
        hero_state=hero_state,
        hero_step=jnp.where(hero_state == memory.hero_state, memory.hero_step + 1, 0),
        distance=jnp.where(jnp.isnan(reading.distance), memory.distance, reading.distance),
        presses=(2 * memory.presses + reading.pressed) % 2**PRESS_HISTORY_STEPS,
        hits=(2 * memory.hits + reading.was_hit) % 2**HIT_HISTORY_STEPS,
    )


def encode(vocabulary: EncoderTables, memory: Memory) -> Observation:
    """One token for the boss's move and the step in it, and one for the hero's state and step."""
    hero_step = jnp.minimum(memory.hero_step, HERO_CLOCK_STEPS - 1)
    features = [
        vocabulary.forecast[boss_token(vocabulary, memory)] * FORECAST_SCALE,
        memory.overrun_steps[None],
        distance_ramps(memory.distance),
        bits(memory.presses, PRESS_HISTORY_STEPS),
        bits(memory.hits, HIT_HISTORY_STEPS),
    ]
    tokens = [boss_token(vocabulary, memory), memory.hero_state * HERO_CLOCK_STEPS + hero_step]
    return Observation(jnp.concatenate(features), jnp.stack(tokens))


def distance_in(observation: Observation) -> Array:
    """The distance, within the range that its ramps cover."""
    ramps = observation.features[..., FORECAST_STEPS + 1 : FORECAST_STEPS + len(DISTANCE_KNOTS)]
    return DISTANCE_KNOTS[0] + (ramps * np.diff(DISTANCE_KNOTS)).sum(axis=-1)


def recent_presses(observation: Observation) -> Array:
    """Whether the key was down 1, 2, ... steps ago."""
    return observation.features[..., -HIT_HISTORY_STEPS - PRESS_HISTORY_STEPS : -HIT_HISTORY_STEPS]


def translator(
    source: EncoderTables, target: EncoderTables
) -> Callable[[Observation], Observation]:
    """Renumbers tokens, for a model that was fitted to other episodes."""
    tokens = np.arange(token_count(source))
    move = move_of_token(source, tokens)
    same_move = move_of(target, np.append(UNKNOWN_ANIM_ID, source.boss_anim_ids)[move])
    step = tokens - source.first_token[move]
    renumbered = np.minimum(target.first_token[same_move] + step, target.last_token[same_move])
    table = np.where(step < 0, tokens, renumbered).astype(np.int32)  # The hero's come first.
    return lambda observation: observation._replace(tokens=jnp.asarray(table)[observation.tokens])


def encode_recordings(vocabulary: EncoderTables, steps: pl.DataFrame) -> Observation:
    return replay(Policy(_observe, vocabulary, blank_memory()), steps)


def _observe(
    vocabulary: EncoderTables, memory: Memory, reading: Reading
) -> tuple[Memory, Observation]:
    memory = remember(vocabulary, memory, reading)
    return memory, encode(vocabulary, memory)


def boss_token(vocabulary: EncoderTables, memory: Memory) -> Array:
    first, last = vocabulary.first_token[memory.move], vocabulary.last_token[memory.move]
    return jnp.clip(first + memory.move_step, first, last)


def bits(number: Array, count: int) -> Array:
    return (jax.lax.shift_right_logical(number, jnp.arange(count)) & 1).astype(jnp.float32)
