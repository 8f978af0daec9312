"""The named groups of an observation. To add one, write it here and list it at the end.

Stored models and runs name their groups, so a group's name and meaning never change.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ranni_datasets.game.arena import look_up
from ranni_models.observations import trackers
from ranni_models.observations.actions import (
    DODGE_ACTIONS,
    FIGHT_ACTIONS,
    FORMAT_1_FIGHT_ACTIONS,
    MOVE_ACTIONS,
    ActionSet,
)
from ranni_models.observations.geometry import distance_ramps, facing
from ranni_models.observations.tables import HERO_CLOCK_STEPS, EncoderParams
from ranni_models.observations.trackers import AnimationClock, BossMove, HistoryTracker

DODGE_HISTORY_STEPS = 12
HIT_HISTORY_STEPS = 3  # after this the stagger shows
ATTACK_HISTORY_STEPS = 10
FORECAST_SCALE = 3  # brings its peaks to about 1
FAR_FROM_EDGE = 15  # distances to the arena's edge are clipped to this


class Group(NamedTuple):
    encode: Callable[..., Array]  # from the params and each tracker's state
    trackers: tuple[HistoryTracker, ...]


GROUPS: dict[str, Group] = {}


def group(*needed: HistoryTracker) -> Callable[[Callable], Callable]:
    """Register a function as the group of its name. It gives a vector, or one integer token."""

    def register(encode: Callable) -> Callable:
        GROUPS[encode.__name__] = Group(encode, needed)
        return encode

    return register


def _bits(number: Array, count: int) -> Array:
    return (jax.lax.shift_right_logical(number, jnp.arange(count)) & 1).astype(jnp.float32)


@group(trackers.BOSS_MOVE)
def boss_move(params: EncoderParams, move: BossMove) -> Array:
    return move.token(params.tables)


@group(trackers.HERO_STATE)
def hero_state(params: EncoderParams, clock: AnimationClock) -> Array:
    return clock.value * HERO_CLOCK_STEPS + jnp.minimum(clock.step, HERO_CLOCK_STEPS - 1)


@group(trackers.BOSS_MOVE)
def strike_forecast(params: EncoderParams, move: BossMove) -> Array:
    return params.tables.forecast[move.token(params.tables)] * FORECAST_SCALE


@group(trackers.BOSS_MOVE)
def move_overrun(params: EncoderParams, move: BossMove) -> Array:
    """A move that follows a long one began early in its first step, and so strikes sooner."""
    return move.overrun_steps[None]


@group(trackers.DISTANCE)
def distance(params: EncoderParams, last: Array) -> Array:
    return distance_ramps(last[0])


@group(trackers.DODGES)
def dodge_history(params: EncoderParams, bits: Array) -> Array:
    """Whether the dodge key was down 1, 2, ... steps ago."""
    return _bits(bits, DODGE_HISTORY_STEPS)


@group(trackers.HITS)
def hit_history(params: EncoderParams, bits: Array) -> Array:
    return _bits(bits, HIT_HISTORY_STEPS)


@group(trackers.BOSS_MOVE, trackers.DISTANCE)
def strike_range(params: EncoderParams, move: BossMove, distance: Array) -> Array:
    """How deep inside the next strike's range the hero is, and how near to entering it."""
    depth = params.strike_range[move.token(params.tables)] - distance[0]
    return jnp.clip(jnp.stack([depth / 3, depth / 1.5 + 1]), 0, 1)


@group(trackers.BOSS_HEIGHT)
def boss_height(params: EncoderParams, height: Array) -> Array:
    return jnp.clip(height / 7, -1, 1)


@group(trackers.POSITIONS)
def arena_edge(params: EncoderParams, positions: Array) -> Array:
    """Its signed distance, its nearness, and its normal relative to facing the boss."""
    hero, boss = jnp.split(positions, 2)
    found = look_up(params.arena, jnp.nan_to_num(hero))
    edge = jnp.where(jnp.isnan(positions).any(), jnp.array([-10.0, 0, 0]), found)
    nearness = jnp.clip(1 + edge[0] / 5, 0, 1)
    normal = (nearness * (edge[1:] * axis).sum() for axis in facing(jnp.nan_to_num(boss - hero)))
    return jnp.stack([jnp.clip(edge[0] / FAR_FROM_EDGE, -1, 1), nearness, *normal])


@group(trackers.CLOSING)
def approach(params: EncoderParams, closing: Array) -> Array:
    """The closing speed, and the distance in detail around a weapon's reach."""
    return jnp.stack([jnp.clip(closing[1], -1, 1), jnp.clip(closing[0] - 2, 0, 1.2)])


@group(trackers.STAMINA)
def stamina(params: EncoderParams, frac: Array) -> Array:
    return jnp.concatenate([frac, jnp.clip(1 - 4 * frac, 0, 1), jnp.clip(1 - 2 * frac, 0, 1)])


@group(trackers.HP)
def hp(params: EncoderParams, fracs: Array) -> Array:
    """The hero's and the boss's."""
    return fracs


@group(trackers.KEYS_DOWN)
def last_keys(params: EncoderParams, keys: Array) -> Array:
    return FORMAT_1_FIGHT_ACTIONS.from_keys(keys).astype(jnp.float32)


@group(trackers.ATTACKS)
def attack_history(params: EncoderParams, bits: Array) -> Array:
    return _bits(bits, ATTACK_HISTORY_STEPS)


@group(trackers.STAMINA_USE)
def stamina_history(params: EncoderParams, use: tuple[Any, Array]) -> Array:
    """When stamina fell, which shows that a roll or a swing really began."""
    return _bits(use[1], ATTACK_HISTORY_STEPS)


@group(trackers.DISTANCE, trackers.BOSS_HEIGHT, trackers.BOSS_ANIMATION)
def boss_unscaled(
    params: EncoderParams, distance: Array, height: Array, clock: AnimationClock
) -> Array:
    """The boss's distance, height above the hero, and steps since its animation changed."""
    return jnp.concatenate([distance, height, clock.step[None]], dtype=jnp.float32)


@group(trackers.POSITIONS)
def arena_edge_unscaled(params: EncoderParams, positions: Array) -> Array:
    """Its signed distance, and its normal in global X and Y."""
    if params.arena is None:
        return jnp.array([-FAR_FROM_EDGE, 0.0, 0.0])
    return look_up(params.arena, jnp.nan_to_num(positions[:2]))


# What models and runs of format version 1, which record no groups, observe.
FORMAT_1_DODGE_GROUPS = (
    *("boss_move", "hero_state", "strike_forecast", "move_overrun", "distance"),
    *("dodge_history", "hit_history"),
)
FORMAT_1_FIGHT_GROUPS = (
    *FORMAT_1_DODGE_GROUPS,
    *("strike_range", "boss_height", "arena_edge", "approach", "stamina", "hp", "last_keys"),
    *("attack_history", "stamina_history"),
)
# What new ones observe. Every group of the first is in the second too.
DODGE_GROUPS = FORMAT_1_DODGE_GROUPS
FIGHT_GROUPS = tuple(dict.fromkeys((*DODGE_GROUPS, *FORMAT_1_FIGHT_GROUPS)))

# For each task against a boss, the groups and the keys of its runs and clones.
SPACES: dict[str, tuple[tuple[str, ...], ActionSet]] = {
    "dodge": (DODGE_GROUPS, DODGE_ACTIONS),
    "move": (FIGHT_GROUPS, MOVE_ACTIONS),
    "fight": (FIGHT_GROUPS, FIGHT_ACTIONS),
}
FORMAT_1_SPACES = {
    "dodge": (FORMAT_1_DODGE_GROUPS, DODGE_ACTIONS),
    "move": (FORMAT_1_FIGHT_GROUPS, MOVE_ACTIONS),
    "fight": (FORMAT_1_FIGHT_GROUPS, FORMAT_1_FIGHT_ACTIONS),
}
