"""The twin's rules, as pure JAX on one fight. Callers `vmap` over many. Forward is held."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ranni_datasets.game.profile import USUAL_EPISODE_STEPS
from ranni_features.runs import FIRST_STAGGER, FREE
from ranni_models.observations.raw import Policy, Reading
from ranni_models.twin.sim.distance import band_of, phase_of, situation_of
from ranni_models.twin.sim.hero import Hero, apply_hit, apply_key, rested_hero
from ranni_models.twin.sim.hits import REACH_LAG_STEPS, exposed_share, reach_terms, scale_odds
from ranni_models.twin.sim.params import Dynamics


class Fight(NamedTuple):
    cell: Array
    move_phase: Array  # 0..1, drawn once a move: its strikes are all early or all late
    distances: Array  # now, and on the rows before
    hero: Hero
    damage_taken: Array  # on the row before


class Draws(NamedTuple):
    """The uniform numbers that one step uses."""

    hit: Array
    stagger: Array
    move: Array
    phase: Array
    touch: Array
    distance: Array
    shows_from: Array
    shows_until: Array

    @property
    def display_noise(self) -> Array:
        return 2 * jnp.stack([self.shows_from, self.shows_until]) - 1


class Trace(NamedTuple):
    """Simulated rows, as [episode, step]."""

    boss_anim_id: Any
    hero_anim_id: Any
    dist_to_boss: Any
    dodge: Any
    dodge_prob: Any
    damage_taken: Any


def start_fight(twin: Dynamics) -> Fight:
    zero = jnp.float32(0)
    return Fight(
        twin.start_cell,
        zero,
        jnp.full(REACH_LAG_STEPS + 1, twin.start_distance),
        rested_hero(),
        zero,
    )


def read_fight(twin: Dynamics, fight: Fight) -> Reading:
    return Reading(
        boss_anim_id=twin.boss_anim_ids[fight.cell],
        hero_anim_id=twin.hero_anim_ids[fight.hero.shown_state],
        distance=fight.distances[0],
        pressed=fight.hero.held_steps > 0,
        was_hit=fight.damage_taken > 0,
    )


def step_fight(twin: Dynamics, fight: Fight, pressed: Array, draws: Draws) -> tuple[Fight, Array]:
    """The next state, and the chance that this row had of a hit."""
    hero = apply_key(twin.timing, fight.hero, pressed, draws.display_noise)
    return answer(twin, fight, hero, hero.roll_age_steps, draws)


def answer(
    twin: Dynamics,
    fight: Fight,
    hero: Hero,
    forward_roll_steps: Array,
    draws: Draws,
    in_range: Any = 1,
) -> tuple[Fight, Array]:
    """The boss's part of a step. Only a forward roll was seen to carry the hero past a strike."""
    strike = twin.strike[fight.cell]
    roll_age_s = forward_roll_steps / twin.step_hz
    hit_chance = in_range * _hit_chance(twin, fight, hero, roll_age_s)
    hit = draws.hit < hit_chance
    kind = (draws.stagger >= twin.stagger_cdf[strike]).sum()
    into_state = jnp.where(hit & (kind < twin.stagger_cdf.shape[1]), FIRST_STAGGER + kind, FREE)
    situation = situation_of(fight.distances[0], hero.shown_state)
    choice = (draws.move >= twin.successor_cdf[fight.cell, situation]).sum()
    cell = twin.successors[fight.cell, choice]
    next_phase = scale_odds(draws.phase, twin.successor_delay[fight.cell, choice])
    following = Fight(
        cell=cell,
        move_phase=jnp.where(cell == fight.cell + 1, fight.move_phase, next_phase),
        distances=jnp.append(
            _next_distance(twin, fight, hero, roll_age_s, draws), fight.distances[:-1]
        ),
        hero=apply_hit(twin.timing, hero, into_state, draws.display_noise),
        damage_taken=jnp.where(hit, twin.damage[strike], 0),
    )
    return following, hit_chance


def _hit_chance(twin: Dynamics, fight: Fight, hero: Hero, roll_age_s: Array) -> Array:
    before, start, until = twin.strike_span[fight.cell]
    falls_now = (start <= fight.move_phase) & (fight.move_phase < until)
    fell_before = (before <= fight.move_phase) & (fight.move_phase < start)
    lingers_on = fell_before * twin.linger[twin.strike[fight.cell]]
    terms = reach_terms(
        fight.distances[-1], roll_age_s, hero.shown_state, twin.stagger_cdf.shape[1]
    )
    reaches = jax.nn.sigmoid((terms * twin.reach[twin.strike[fight.cell]]).sum())
    return reaches * exposed_share(twin.iframes, hero.roll_age_steps, falls_now, lingers_on)


def _next_distance(
    twin: Dynamics, fight: Fight, hero: Hero, roll_age_s: Array, draws: Draws
) -> Array:
    band = band_of(fight.distances[0])
    phase = phase_of(roll_age_s, hero.shown_state)
    boss_touch, boss_drift, boss_spread = twin.boss_motion[fight.cell, band]
    hero_touch, hero_drift, hero_spread = twin.hero_motion[phase, band]
    noise = twin.noise[(draws.distance * len(twin.noise)).astype(jnp.int32), band]
    change = boss_drift + hero_drift + boss_spread * hero_spread * noise
    apart = jnp.maximum(fight.distances[0] + change, twin.contact_distance)
    return jnp.where(draws.touch < boss_touch + hero_touch, twin.contact_distance, apart)


def simulate(
    twin: Dynamics, policy: Policy, episodes: int, seed: int, steps: int = USUAL_EPISODE_STEPS
) -> Trace:
    """Let a policy play the twin."""
    return jax.device_get(_simulate(twin, *policy, seed, (steps, episodes)))


@jax.jit(static_argnums=(1, 5))
def _simulate(
    twin: Dynamics, act: Callable, parameters: Any, memory: Any, seed: int, shape: tuple[int, int]
) -> Trace:
    def row(state: tuple[Fight, Any], uniforms: Array) -> tuple[tuple[Fight, Any], Trace]:
        fight, memory = state
        reading = read_fight(twin, fight)
        memory, chance = act(parameters, memory, reading)
        pressed = uniforms[0] < chance
        fight, _ = step_fight(twin, fight, pressed, Draws(*uniforms[1:]))
        return (fight, memory), Trace(*reading[:3], pressed, chance, fight.damage_taken)

    def episode(uniforms: Array) -> Trace:
        return jax.lax.scan(row, (start_fight(twin), memory), uniforms)[1]

    uniforms = jax.random.uniform(
        jax.random.key(seed), (shape[0], 1 + len(Draws._fields), shape[1])
    )
    return jax.vmap(episode, in_axes=2)(uniforms)
