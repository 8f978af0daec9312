"""The groups that need facings and the animations' own clocks. Their tables are `SpatialTables`."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_datasets.game.profile import ID_PREFIX
from ranni_models.observations import spatial_tables as spatial
from ranni_models.observations import trackers
from ranni_models.observations.actions import KEYS, USE_ITEM
from ranni_models.observations.groups import group
from ranni_models.observations.raw import RawObservation
from ranni_models.observations.spatial_tables import FLASK, Threat, hero_action_of, tick
from ranni_models.observations.tables import EncoderParams
from ranni_models.observations.trackers import HistoryTracker, last_known

IMPACT_KNOTS_S = np.array([0, 0.11, 0.22, 0.33, 0.44, 0.55, 0.7, 0.9, 1.15, 1.5], np.float32)
LATER_KNOTS_S = np.array([0.3, 0.6, 0.9, 1.3, 1.8], np.float32)
QUIET_KNOTS_S = np.array([0.3, 0.7, 1.1, 1.5, 2.1, 3], np.float32)
DISTANCE_KNOTS = np.array([1.2, 2.2, 3.2, 4.5, 7, 12, 25], np.float32)
WORTH_DRINKING = 0.65  # the share of a flask's HP that must have been lost


class Clock(NamedTuple):
    index: Any = np.int32(0)  # of the boss's move, or the hero's action
    time_s: Any = np.float32(0)
    unread_s: Any = np.float32(0)

    def following(self, index: Any, time_s: Any, is_read: Any, step_s: Any) -> Clock:
        """While it cannot be read, it runs on. A read that is repeated is of a missed step."""
        repeated = (index == self.index) & (jnp.abs(time_s + self.unread_s - self.time_s) < 1e-3)
        is_read &= ~jnp.isnan(time_s) & ~repeated
        return Clock(
            jnp.where(is_read, index, self.index),
            jnp.where(is_read, time_s, self.time_s + step_s),
            jnp.where(is_read, 0, self.unread_s + step_s),
        )


def _follow_boss(params: EncoderParams, clock: Clock, raw: RawObservation) -> Clock:
    tables, anim_id = params.tables, raw.boss_current_anim_id
    lowest, highest = tables.flinch_ranges.T
    flinches = ((lowest <= anim_id % ID_PREFIX) & (anim_id % ID_PREFIX <= highest)).any()
    move = ((tables.anim_ids == anim_id) * jnp.arange(len(tables.anim_ids))).sum()
    return clock.following(move, raw.boss_anim_time_s, (anim_id >= 0) & ~flinches, tables.step_s)


class HeroState(NamedTuple):
    clock: Clock = Clock()
    flasks_drunk: Any = np.int32(0)


def _follow_hero(params: EncoderParams, before: HeroState, raw: RawObservation) -> HeroState:
    tables, anim_id = params.tables, raw.hero_current_anim_id
    action = hero_action_of(tables.hero_ranges, anim_id)
    clock = before.clock.following(action, raw.hero_anim_time_s, anim_id >= 0, tables.step_s)
    was, now = ((x.index == FLASK) & (x.time_s >= tables.heal_s) for x in (before.clock, clock))
    return HeroState(clock, before.flasks_drunk + (now & ~was))


BOSS_CLOCK = HistoryTracker("boss_clock", Clock(), _follow_boss)
HERO_CLOCK = HistoryTracker("hero_clock", HeroState(), _follow_hero)
BOSS_ANGLE = last_known(boss_angle=np.nan)
STANCE = last_known(boss_stance_frac=1)


def _ramps(value: Array, knots: np.ndarray) -> Array:
    return jnp.clip((value - knots[:-1]) / np.diff(knots), 0, 1)


def _bumps(value: Array, knots: np.ndarray) -> Array:
    """One for each knot but the last, which is 1 there and 0 at its neighbours."""
    ramps = _ramps(value, knots)
    return jnp.concatenate([jnp.ones(1), ramps[:-1]]) - ramps


def _offset(positions: Array, boss_angle: Array) -> tuple[Array, Array]:
    """The hero's distance and bearing. A boss whose facing is unknown faces the hero."""
    x, y = jnp.nan_to_num(positions[:2] - positions[2:])
    return jnp.sqrt(x**2 + y**2), jnp.nan_to_num(jnp.arctan2(y, x) - boss_angle[0])


@group(BOSS_CLOCK)
def timed_move(params: EncoderParams, clock: Clock) -> Array:
    part = jnp.minimum(clock.time_s / spatial.BOSS_TOKEN_S, spatial.BOSS_TOKENS - 1)
    first = params.tables.hero_token_count + clock.index * spatial.BOSS_TOKENS
    return first + part.astype(jnp.int32)


@group(HERO_CLOCK)
def timed_action(params: EncoderParams, hero: HeroState) -> Array:
    part = jnp.minimum(hero.clock.time_s / spatial.HERO_TOKEN_S, spatial.HERO_TOKENS - 1)
    busy = hero.clock.index != spatial.FREE
    return busy * (hero.clock.index * spatial.HERO_TOKENS + part.astype(jnp.int32))


@group(BOSS_CLOCK, trackers.POSITIONS, BOSS_ANGLE)
def threats(params: EncoderParams, clock: Clock, positions: Array, boss_angle: Array) -> Array:
    """When the move's next two strikes land, and how far inside their sectors the hero is."""
    table, (distance, bearing) = params.tables.threats, _offset(positions, boss_angle)
    row, size = table[clock.index, tick(clock.time_s, table.shape[1])], len(Threat._fields)
    features = []
    for threat, knots in (
        (Threat(*row[:size]), IMPACT_KNOTS_S),
        (Threat(*row[size:]), LATER_KNOTS_S),
    ):
        flight_s = threat.s_per_m * distance - clock.time_s
        to_come = threat.end_s + flight_s > 0
        depth = threat.range + threat.advance - distance
        aim = jnp.cos(bearing - threat.centre) - jnp.cos(threat.half_arc)
        sizes = [jnp.clip(depth / 2, -1, 1), jnp.clip(2 * aim, -1, 1), 2 * threat.damage_frac]
        features += [
            to_come * _bumps(threat.start_s + flight_s, knots),
            (to_come & (threat.damage_frac > 0)) * jnp.stack(sizes),
        ]
    return jnp.concatenate(features)


@group(BOSS_CLOCK)
def outlook(params: EncoderParams, clock: Clock) -> Array:
    """How long the opening lasts, and for how long a flinch has hidden the move."""
    table = params.tables.outlook
    quiet_s, left_s = table[clock.index, tick(clock.time_s, table.shape[1])]
    hidden = jnp.minimum(clock.unread_s, 1.5)
    doubts = [hidden, hidden * (left_s < 0.2), clock.index == 0]
    return jnp.concatenate([_ramps(quiet_s, QUIET_KNOTS_S), jnp.stack(doubts)])


@group(trackers.POSITIONS, BOSS_ANGLE)
def boss_relative(params: EncoderParams, positions: Array, boss_angle: Array) -> Array:
    """The hero's distance, and bearing from the boss's facing."""
    distance, bearing = _offset(positions, boss_angle)
    turned = jnp.stack([1 - jnp.cos(bearing), jnp.sin(bearing)])
    return jnp.concatenate([_ramps(distance, DISTANCE_KNOTS), turned])


@group(HERO_CLOCK, STANCE)
def readiness(params: EncoderParams, hero: HeroState, stance: Array) -> Array:
    """The wait for a roll, the i-frames left, the flasks left, and the boss's stance."""
    tables, (action, time_s, _) = params.tables, hero.clock
    waits = jnp.stack([tables.roll_s[action], 2 * tables.iframes_s[action] - time_s]) - time_s
    left = jnp.clip(tables.flasks - hero.flasks_drunk, 0, 4)
    return jnp.concatenate([jnp.clip(waits, 0, 1), jnp.stack([left > 0, left / 4]), stance])


@group(trackers.KEYS_DOWN, trackers.DODGES, trackers.ATTACKS)
def recent_keys(params: EncoderParams, keys: Array, dodges: Array, attacks: Array) -> Array:
    """Those of the last step, and whether an earlier press may still be buffered."""
    buffered = jnp.stack([dodges & 0b1110, attacks & 0b1110]) > 0
    return jnp.concatenate([keys[:7], buffered]).astype(jnp.float32)


def timed_tap(params: EncoderParams, clock: Clock, raw: RawObservation) -> tuple[Clock, Array]:
    """Runs beside a live policy, and gives `tap_steps` for any press of dodge."""
    clock, table = _follow_boss(params, clock, raw), params.tables.threats
    threat = Threat(*table[clock.index, tick(clock.time_s, table.shape[1]), : len(Threat._fields)])
    wait_s = threat.press_s + threat.s_per_m * jnp.nan_to_num(raw.dist_to_boss) - clock.time_s
    return clock, spatial.tap_steps(wait_s, params.tables.step_s)


def allowed_keys(params: EncoderParams, state: dict[str, Any]) -> Array:
    """All but a flask that is empty or would be wasted. Trying those teaches PPO never to drink."""
    tables, lost_frac = params.tables, 1 - state[trackers.HP.name][0]
    is_hurt = lost_frac > jnp.minimum(WORTH_DRINKING * tables.flask_hp_frac, 0.5)
    drinks = is_hurt & (state[HERO_CLOCK.name].flasks_drunk < tables.flasks)
    return drinks | (np.arange(len(KEYS)) != USE_ITEM)


SPATIAL_DODGE_GROUPS = (
    *("timed_move", "timed_action", "threats", "outlook", "boss_relative", "readiness"),
    *("recent_keys", "stamina"),
)
SPATIAL_GROUPS = (*SPATIAL_DODGE_GROUPS[:-1], "arena_edge", "stamina", "hp")
