"""The whole fight in a spatial twin: pure `reset`, `observe` and `step` on one state."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_datasets.game.arena import look_up
from ranni_models.nn.packing import select
from ranni_models.observations.actions import KEYS
from ranni_models.observations.raw import RawObservation
from ranni_models.observations.spatial_tables import (
    CRITICAL,
    FIRST_STAGGER,
    FLASK,
    FREE,
    SWING,
    tap_steps,
    tick,
)
from ranni_models.twin.spatial import boss as bosses
from ranni_models.twin.spatial.boss import BossState
from ranni_models.twin.spatial.hero import HeroState, rotation, step_hero, unit
from ranni_models.twin.spatial.params import MEMBERS, NEVER_S, THIN_RANGE, SpatialParams
from ranni_models.twin.spatial.presses import NO_PRESSES, forgotten
from ranni_models.xla import barrier

RESET_DRAWS, STEP_DRAWS = 3, 6
FATAL_DISTANCE = 1.0  # outside the arena. The recordings stop short of showing what is there.
CRITICAL_RANGE, CRITICAL_COSINE = 2.7, 0.5  # the game's, for every boss


class SpatialState(NamedTuple):
    member: Any
    hero: HeroState
    boss: BossState
    hero_hp: Any
    boss_hp: Any
    flasks_drunk: Any
    was_hit: Any


class SpatialInfo(NamedTuple):
    damage_taken: Any
    damage_dealt: Any
    healed: Any
    drank: Any
    arena_distance: Any
    out_of_bounds: Any


def reset(params: SpatialParams, uniforms: Array) -> SpatialState:
    """A fight's opening, in a member of the ensemble."""
    return resume(params, (uniforms[0] * params.starts.opening_count).astype(jnp.int32), uniforms)


def resume(params: SpatialParams, index: Array, uniforms: Array) -> SpatialState:
    """Where the two once stood, with the boss's move just begun and the hero whole and free."""
    starts, zero = params.starts, jnp.zeros(())
    hero = HeroState(
        position=starts.hero[index, 0] + 1j * starts.hero[index, 1],
        action=jnp.int32(FREE),
        clock_s=zero,
        way=zero + 0j,
        stamina=params.hero.stamina,
        rest_s=zero,
        presses=NO_PRESSES,
        keys=jnp.zeros(len(KEYS), bool),
    )
    boss = BossState(
        position=starts.boss[index, 0] + 1j * starts.boss[index, 1],
        heading=starts.heading[index],
        move=bosses.begin_move(params, starts.move[index], zero),
        luck=uniforms[2],
        since_s=jnp.full(len(params.boss.anim_ids), NEVER_S, jnp.float32),
        stance=params.boss.stance,
        unhit_s=zero,
        held_s=zero,
        flinch_s=zero + NEVER_S,
    )
    member, boss_hp = (uniforms[1] * MEMBERS).astype(jnp.int32), starts.boss_hp_frac[index]
    return SpatialState(
        member, hero, boss, params.hero.hp, boss_hp * params.boss.hp, jnp.int32(0), jnp.bool_(False)
    )


def observe(params: SpatialParams, state: SpatialState) -> RawObservation:
    hero, boss = state.hero, state.boss
    anim_id, flinches = params.boss.anim_ids[boss.move.index], boss.flinch_s < params.boss.flinch_s
    stance_frac = jnp.nan_to_num(boss.stance / params.boss.stance, nan=1)
    return RawObservation(
        boss_anim_id=anim_id,
        hero_anim_id=params.hero.anim_id[hero.action],
        dist_to_boss=jnp.abs(hero.position - boss.position),
        keys=hero.keys,
        was_hit=state.was_hit,
        hero_x=hero.position.real,
        hero_y=hero.position.imag,
        boss_x=boss.position.real,
        boss_y=boss.position.imag,
        hero_stamina_frac=jnp.maximum(hero.stamina, 0) / params.hero.stamina,
        hero_hp_frac=state.hero_hp / params.hero.hp,
        boss_hp_frac=state.boss_hp / params.boss.hp,
        boss_angle=boss.heading,
        boss_stance_frac=stance_frac * (boss.move.index != params.boss.broken_move),
        boss_current_anim_id=jnp.where(flinches, params.boss.flinch_anim_id, anim_id),
        hero_current_anim_id=params.hero.anim_id[hero.action],
        boss_anim_time_s=jnp.where(flinches, boss.flinch_s, boss.move.clock_s),
        hero_anim_time_s=hero.clock_s,
    )


def step(
    params: SpatialParams, state: SpatialState, keys: Array, uniforms: Array
) -> tuple[SpatialState, SpatialInfo]:
    member, rules, before = state.member, params.hero, _offset(state.hero, state.boss)
    to_boss = state.boss.position - state.hero.position
    opened = _is_open_to_critical(params, state.boss, before)
    tap_s = _tap_s(params, state.boss, jnp.abs(to_boss))
    keys, tap_s, opened = barrier((keys, tap_s, opened))
    hero, acted = step_hero(params, member, state.hero, keys, tap_s, to_boss, opened, uniforms[:2])
    hero, acted = barrier((hero, acted))
    hero = hero._replace(position=_outside_body(params, hero.position, state.boss.position))
    boss = _inside_arena(
        params, state.boss, bosses.moved(params, member, state.boss, hero.position)
    )
    offset = barrier(_offset(hero, boss))

    lands, hit_s, is_over = barrier(bosses.strike(params, member, boss, before, offset, acted))
    surprise = _hidden_strike_prob(params, boss, offset) * (acted.exposed_from_s == 0)
    hit = barrier(lands | (uniforms[2] < surprise))
    own, strikes = boss.move.strike, params.strikes
    damage = hit * jnp.where(lands, strikes.damage[own], jnp.max(strikes.damage) / 2)
    hit_s *= lands
    staggered = hero._replace(
        action=jnp.where(lands, strikes.stagger[own], FIRST_STAGGER + 1),
        clock_s=params.step_s - hit_s,
        way=-unit(to_boss),
        presses=forgotten(hero.presses, hit, hit_s - params.step_s),
    )
    hero, effect = select(hit, staggered, hero), acted.effect_of * ~(hit & (hit_s < acted.effect_s))

    struck = (effect == CRITICAL) | ((effect == SWING) & (jnp.abs(offset) <= rules.reach))
    dealt = jnp.minimum(struck * rules.damage[effect], state.boss_hp)
    drank = (effect == FLASK) & (state.flasks_drunk < rules.flasks)
    healed = drank * jnp.minimum(rules.flask_hp, rules.hp - state.hero_hp)
    arena_distance = _arena_distance(params, hero.position)
    falls = arena_distance > FATAL_DISTANCE
    damage = jnp.minimum(damage + falls * rules.hp, state.hero_hp + healed)

    held_s = jnp.where(acted.began == CRITICAL, params.boss.critical_hold_s, boss.held_s)
    boss = boss._replace(
        move=boss.move._replace(clock_s=boss.move.clock_s + params.step_s, strike=own + is_over),
        luck=jnp.where(is_over, uniforms[3], boss.luck),
        since_s=boss.since_s + params.step_s,
        held_s=held_s - params.step_s,
    )
    in_phase2 = state.boss_hp < params.boss.phase2_hp_frac * params.boss.hp
    context = in_phase2 + 2 * (hero.action == FLASK)
    boss = bosses.chosen(params, member, boss, offset, context, uniforms[4])
    boss = bosses.after_blow(params, boss, struck, rules.stance_damage[effect], uniforms[5])
    hps = state.hero_hp + healed - damage, state.boss_hp - dealt
    after = SpatialState(member, hero, boss, *hps, state.flasks_drunk + drank, hit)
    return barrier((after, SpatialInfo(damage, dealt, healed, drank, arena_distance, falls)))


def _offset(hero: HeroState, boss: BossState) -> Array:
    return (hero.position - boss.position) * rotation(-boss.heading)


def _tap_s(params: SpatialParams, boss: BossState, distance: Array) -> Array:
    strikes, own = params.strikes, boss.move.strike
    wait_s = strikes.press_s[own] + strikes.s_per_m[own] * distance - boss.move.clock_s
    # A player cannot time a move that began under a flinch.
    is_hidden = (boss.move.clock_s < boss.flinch_s) & (boss.flinch_s < params.boss.flinch_s)
    return params.step_s * tap_steps(jnp.where(is_hidden, NEVER_S, wait_s), params.step_s)


def _is_open_to_critical(params: SpatialParams, boss: BossState, offset: Array) -> Array:
    is_broken = (boss.move.index == params.boss.broken_move) & (boss.held_s <= 0)
    return is_broken & (jnp.abs(offset) < CRITICAL_RANGE) & (unit(offset).real > CRITICAL_COSINE)


def _outside_body(params: SpatialParams, hero: Array, boss: Array) -> Array:
    return hero + unit(hero - boss) * jnp.maximum(params.boss.contact - jnp.abs(hero - boss), 0)


def _arena_distance(params: SpatialParams, position: Array) -> Array:
    return look_up(params.arena, jnp.stack([position.real, position.imag]))[0]


def _inside_arena(params: SpatialParams, before: BossState, after: BossState) -> BossState:
    was, now = (_arena_distance(params, x.position) for x in (before, after))
    leaves = (now > np.float32(0)) & (now > was)
    return after._replace(position=jnp.where(leaves, before.position, after.position))


def _hidden_strike_prob(params: SpatialParams, boss: BossState, offset: Array) -> Array:
    table = params.boss.hidden_strike_prob
    near = jnp.abs(offset) < THIN_RANGE
    return near * table[boss.move.index, tick(boss.move.clock_s, table.shape[1])]
