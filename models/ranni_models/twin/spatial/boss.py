"""One step of the boss: its motion, its strikes, and its choice of what comes next."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.nn.packing import select
from ranni_models.observations.spatial_tables import tick
from ranni_models.twin.spatial.hero import HeroStep, rotation, unit
from ranni_models.twin.spatial.params import (
    COOLDOWN_KNOTS_S,
    EDGE_WIDTH,
    SpatialParams,
    bins,
    reach_margin,
)


class Move(NamedTuple):
    index: Any
    clock_s: Any
    decision: Any  # the next to come
    strike: Any  # likewise


class BossState(NamedTuple):
    position: Any
    heading: Any
    move: Move
    luck: Any  # a uniform draw, kept for the whole of a strike
    since_s: Any  # [move]: since each began
    stance: Any
    unhit_s: Any
    held_s: Any  # for which a critical keeps it from choosing
    flinch_s: Any  # into a flinch


def begin_move(params: SpatialParams, index: Array, clock_s: Any) -> Move:
    return Move(index, clock_s, params.choices.upcoming[index], params.strikes.first[index])


def moved(params: SpatialParams, member: Array, boss: BossState, hero: Array) -> BossState:
    """It turns towards the hero as fast as its move allows, and slides along the hero's body."""
    table = params.boss.motion
    forward, left, most = table[member, boss.move.index, tick(boss.move.clock_s, table.shape[2])]
    to_hero = hero - boss.position
    turn = jnp.clip(jnp.angle(to_hero * rotation(-boss.heading)), -most, most)
    travel = (forward + 1j * left) * rotation(boss.heading + turn / 2)
    towards = travel * jnp.conj(unit(to_hero))
    room = jnp.maximum(jnp.abs(to_hero) - params.boss.contact, 0)
    blocked = jnp.maximum(towards.real - room, 0) * (jnp.abs(towards.imag) < params.boss.contact)
    return boss._replace(
        position=boss.position + travel - blocked * unit(to_hero), heading=boss.heading + turn
    )


def strike(
    params: SpatialParams,
    member: Array,
    boss: BossState,
    before: Array,
    after: Array,
    hero: HeroStep,
) -> tuple[Array, Array, Array]:
    """Whether the move's next strike lands, when, and whether it is over.

    `before` and `after` are the hero in the boss's frame, at the step's two ends.
    """
    strikes, own = params.strikes, (member, boss.move.strike)
    flight_s = strikes.s_per_m[own[1]] * jnp.abs(before) - boss.move.clock_s
    start_s, end_s = strikes.start_s[own[1]] + flight_s, strikes.end_s[own] + flight_s
    from_s, to_s = jnp.maximum(start_s, hero.exposed_from_s), jnp.minimum(end_s, hero.exposed_to_s)
    sector = strikes.range[own], strikes.half_arc[own], strikes.centre[own]
    first, last = (
        reach_margin(before + (after - before) * (x / params.step_s), *sector, jnp)
        for x in (from_s, to_s)
    )
    chance = strikes.chance[own] * jax.nn.sigmoid(jnp.maximum(first, last) / EDGE_WIDTH)
    lands = (from_s < to_s) & (boss.luck < chance)
    return lands, from_s, lands | (end_s <= params.step_s)


def chosen(
    params: SpatialParams, member: Array, boss: BossState, offset: Array, context: Array, u: Array
) -> BossState:
    """After its clock has run on by a step. `u` is a uniform draw."""
    choices, move = params.choices, boss.move
    distance, bearing = bins(offset, jnp)
    logits = (
        choices.base[member, move.decision]
        + choices.distance[member, move.index, distance]
        + choices.bearing[member, move.index, bearing]
        + choices.context[member, context]
        + sum(
            (boss.since_s > knot_s) * choices.cooldown[member, knot]
            for knot, knot_s in enumerate(COOLDOWN_KNOTS_S)
        )
    )
    # On a CPU, a product with a triangle is quicker than a running sum.
    cumulative = jnp.exp(logits) @ np.tri(len(logits), dtype=np.float32).T
    index = (cumulative < u * cumulative[-1]).sum()
    late_s = move.clock_s - choices.time_s[move.decision]
    is_due = (late_s >= 0) & (boss.held_s <= 0)
    changes = is_due & (index > 0)
    following = begin_move(params, index, jnp.minimum(late_s, params.step_s))
    return boss._replace(
        move=select(changes, following, move._replace(decision=move.decision + is_due)),
        since_s=jnp.where(changes & (jnp.arange(len(logits)) == index), 0, boss.since_s),
    )


def after_blow(
    params: SpatialParams, boss: BossState, struck: Array, stance_damage: Array, u: Array
) -> BossState:
    """A step's change of stance, and any flinch or break. `u` is a uniform draw."""
    rules, is_broken = params.boss, boss.move.index == params.boss.broken_move
    struck &= ~is_broken
    regained = rules.stance_per_s * params.step_s * (boss.unhit_s > rules.stance_wait_s)
    stance = jnp.minimum(boss.stance + regained, rules.stance) - struck * stance_damage
    breaks = stance <= 1e-3
    flinch_s = jnp.where(struck & (u < rules.flinch_prob), 0, boss.flinch_s)
    return boss._replace(
        move=select(breaks, begin_move(params, rules.broken_move, params.step_s / 2), boss.move),
        stance=jnp.where(breaks, rules.stance, stance),
        unhit_s=jnp.where(struck, 0, boss.unhit_s + params.step_s),
        flinch_s=jnp.where(breaks, rules.flinch_s, flinch_s) + params.step_s * (1 - struck / 2),
    )
