"""The twin with forward held, as pure JAX on one episode. Callers `vmap` over many."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ranni_datasets.game.profile import USUAL_EPISODE_STEPS
from ranni_features.runs import FIRST_STAGGER, FREE
from ranni_models.observations.actions import DODGE, DODGE_ACTIONS
from ranni_models.observations.raw import RawObservation
from ranni_models.policies.policy import Policy
from ranni_models.twin.mechanics.distance import band_of, phase_of, situation_of
from ranni_models.twin.mechanics.hero import Hero, apply_hit, apply_key, rested_hero
from ranni_models.twin.mechanics.hits import REACH_LAG_STEPS, exposed_share, reach_terms, scale_odds
from ranni_models.twin.mechanics.stamina import FULL, spend
from ranni_models.twin.sim.params import TwinParams
from ranni_models.xla import QUICK_COMPILE, barrier


class DodgeState(NamedTuple):
    cell: Array
    move_phase: Array  # 0..1, drawn once a move: its strikes are all early or all late
    distances: Array  # now, and on the rows before
    hero: Hero
    damage_taken: Array  # on the row before
    stamina: Any  # The whole fight keeps its own.


class StepNoise(NamedTuple):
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


class Trajectory(NamedTuple):
    """Simulated rows, as [episode, step]."""

    boss_anim_id: Any
    hero_anim_id: Any
    dist_to_boss: Any
    dodge: Any
    dodge_prob: Any
    damage_taken: Any

    @classmethod
    def of(cls, raw: RawObservation, pressed: Any, key_probs: Any, damage: Any) -> Trajectory:
        seen = raw.boss_anim_id, raw.hero_anim_id, raw.dist_to_boss
        return cls(*seen, pressed, key_probs[..., DODGE], damage)


class Internals(NamedTuple):
    """What the twin knew on each row of a trajectory, and a recording does not show."""

    cell: Any
    hero_state: Any
    roll_age_steps: Any  # once that row's key has acted


def reset_dodge(twin: TwinParams) -> DodgeState:
    zero = jnp.float32(0)
    return DodgeState(
        twin.start_cell,
        zero,
        jnp.full(REACH_LAG_STEPS + 1, twin.start_distance),
        rested_hero(),
        zero,
        FULL,
    )


def observe_dodge(twin: TwinParams, state: DodgeState) -> RawObservation:
    return RawObservation(
        boss_anim_id=twin.boss_anim_ids[state.cell],
        hero_anim_id=twin.hero_anim_ids[state.hero.shown_state],
        dist_to_boss=state.distances[0],
        keys=DODGE_ACTIONS.to_keys(state.hero.held_steps[None] > 0),
        was_hit=state.damage_taken > 0,
    )


def step_dodge(
    twin: TwinParams, state: DodgeState, pressed: Array, noise: StepNoise
) -> tuple[DodgeState, Array]:
    """The next state, and this step's probability of a hit."""
    hero = apply_key(twin.timing, state.hero, pressed, noise.display_noise)
    stamina, hero = barrier(spend(twin.stamina, state.stamina, state.hero, hero))
    return step_boss(twin, state._replace(stamina=stamina), hero, hero.roll_age_steps, noise)


def step_boss(
    twin: TwinParams,
    state: DodgeState,
    hero: Hero,
    forward_roll_steps: Array,
    noise: StepNoise,
    in_range: Any = 1,
) -> tuple[DodgeState, Array]:
    """The boss's part of a step. Only a forward roll was seen to carry the hero past a strike."""
    strike = twin.strike[state.cell]
    roll_age_s = forward_roll_steps / twin.step_hz
    hit_chance = barrier(in_range * _hit_chance(twin, state, hero, roll_age_s))
    hit = noise.hit < hit_chance
    kind = (noise.stagger >= twin.stagger_cdf[strike]).sum()
    into_state = jnp.where(hit & (kind < twin.stagger_cdf.shape[1]), FIRST_STAGGER + kind, FREE)
    into_state = barrier(into_state)
    situation = situation_of(state.distances[0], hero.shown_state)
    choice = (noise.move >= twin.successor_cdf[state.cell, situation]).sum()
    cell = twin.successors[state.cell, choice]
    next_phase = scale_odds(noise.phase, twin.successor_delay[state.cell, choice])
    following = state._replace(
        cell=cell,
        move_phase=jnp.where(cell == state.cell + 1, state.move_phase, next_phase),
        distances=jnp.append(
            _next_distance(twin, state, hero, roll_age_s, noise), state.distances[:-1]
        ),
        hero=apply_hit(twin.timing, hero, into_state, noise.display_noise),
        damage_taken=jnp.where(hit, twin.damage[strike], 0),
    )
    return following, hit_chance


def _hit_chance(twin: TwinParams, state: DodgeState, hero: Hero, roll_age_s: Array) -> Array:
    before, start, until = twin.strike_span[state.cell]
    falls_now = (start <= state.move_phase) & (state.move_phase < until)
    fell_before = (before <= state.move_phase) & (state.move_phase < start)
    lingers_on = fell_before * twin.linger[twin.strike[state.cell]]
    terms = reach_terms(
        state.distances[-1], roll_age_s, hero.shown_state, twin.stagger_cdf.shape[1]
    )
    reaches = jax.nn.sigmoid((terms * twin.reach[twin.strike[state.cell]]).sum())
    return reaches * exposed_share(twin.iframes, hero.roll_age_steps, falls_now, lingers_on)


def _next_distance(
    twin: TwinParams, state: DodgeState, hero: Hero, roll_age_s: Array, noise: StepNoise
) -> Array:
    band = band_of(state.distances[0])
    phase = phase_of(roll_age_s, hero.shown_state)
    boss_touch, boss_drift, boss_spread = twin.boss_motion[state.cell, band]
    hero_touch, hero_drift, hero_spread = twin.hero_motion[phase, band]
    spread_noise = twin.noise[(noise.distance * len(twin.noise)).astype(jnp.int32), band]
    change = boss_drift + hero_drift + boss_spread * hero_spread * spread_noise
    apart = jnp.maximum(state.distances[0] + change, twin.contact_distance)
    return jnp.where(noise.touch < boss_touch + hero_touch, twin.contact_distance, apart)


def simulate(
    twin: TwinParams, policy: Policy, episodes: int, seed: int, steps: int = USUAL_EPISODE_STEPS
) -> Trajectory:
    """Let a policy play the twin."""
    return simulate_openly(twin, policy, episodes, seed, steps)[0]


def simulate_openly(
    twin: TwinParams, policy: Policy, episodes: int, seed: int, steps: int = USUAL_EPISODE_STEPS
) -> tuple[Trajectory, Internals]:
    return jax.device_get(_simulate(twin, *policy, seed, (steps, episodes)))


@jax.jit(static_argnums=(1, 5), compiler_options=QUICK_COMPILE)
def _simulate(
    twin: TwinParams, act: Callable, params: Any, initial: Any, seed: int, shape: tuple[int, int]
) -> tuple[Trajectory, Internals]:
    def step(carry: tuple[DodgeState, Any], uniforms: Array) -> tuple[tuple, tuple]:
        raw = observe_dodge(twin, carry[0])
        policy_state, key_probs = act(params, carry[1], raw)
        pressed = uniforms[0] < key_probs[DODGE]
        noise = StepNoise(*uniforms[1:])
        state, _ = step_dodge(twin, carry[0], pressed, noise)
        hero = apply_key(twin.timing, carry[0].hero, pressed, noise.display_noise)
        return (state, policy_state), (
            Trajectory.of(raw, pressed, key_probs, state.damage_taken),
            Internals(carry[0].cell, hero.shown_state, hero.roll_age_steps),
        )

    def episode(uniforms: Array) -> tuple[Trajectory, Internals]:
        return jax.lax.scan(step, (reset_dodge(twin), initial), uniforms)[1]

    uniforms = jax.random.uniform(
        jax.random.key(seed), (shape[0], 1 + len(StepNoise._fields), shape[1])
    )
    return jax.vmap(episode, in_axes=2)(uniforms)
