"""The whole fight: the twin's rules with positions, stamina, attacks and HP. The hero is locked on.

The fitted tables say how the distance changes when the hero runs at the boss. As much of that
as a stride explains is put down to the hero, and the rest to the boss. The hero then takes the
stride that the keys ask for, so with forward held the distance is exactly the fitted one.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_datasets.errors import RanniError
from ranni_datasets.game.arena import Boundary, DistanceField, look_up
from ranni_datasets.game.profile import Character
from ranni_features.runs import FIRST_STAGGER
from ranni_models.observations.actions import ATTACK, BACK, DODGE, FORWARD, KEYS, LEFT, RIGHT
from ranni_models.observations.geometry import facing
from ranni_models.observations.raw import RawObservation
from ranni_models.twin.mechanics.hero import LONG_AGO_STEPS, Hero, apply_key
from ranni_models.twin.sim.dodge import DodgeState, StepNoise, observe_dodge, reset_dodge, step_boss
from ranni_models.twin.sim.params import TwinParams, twin_params
from ranni_models.twin.tables import Twin
from ranni_models.xla import barrier

OPEN_GROUND = Boundary(corners=((-40, -40), (40, -40), (40, 40), (-40, 40)))  # if none is known
FIELD_RESOLUTION = 0.5
BOSS_MARGIN = 1.5  # how near the edge the boss goes


class Abilities(NamedTuple):
    """docs/fight.md explains each."""

    run_speed: Any
    sprint_speed: Any
    roll_distance: Any
    roll_stamina: Any
    stamina_per_s: Any
    stamina_pause_s: Any
    attack_stamina: Any
    attack_windup_s: Any
    attack_s: Any
    attack_reach: Any
    attack_damage: Any
    strike_range_margin: Any
    phase2_damage_factor: Any
    damage_dealt_factor: Any
    damage_taken_factor: Any


class FightParams(NamedTuple):
    twin: TwinParams
    field: DistanceField
    ability_spans: Any  # [(low, high), ability]
    hero_start: Any
    boss_start: Any
    hero_hp: Any
    stamina: Any
    boss_hp: Any
    phase2_hp: Any
    soft_margin: Any
    hard_margin: Any


class FightState(NamedTuple):
    dodge: DodgeState
    abilities: Array  # one draw of them, as a vector
    hero_place: Array
    boss_place: Array
    safe_place: Array
    roll_way: Array  # (ahead, to the right)
    stamina: Array
    rested_steps: Array
    swing_age_steps: Array
    hero_hp: Array
    boss_hp: Array
    keys: Array  # on the row before


class StepInfo(NamedTuple):
    """What one step brought."""

    hit_chance: Array
    threat: Array  # the damage that a hit would have done
    damage_taken: Array
    damage_dealt: Array
    arena_distance: Array
    out_of_bounds: Array


def fight_params(
    twin: Twin, character: Character, soft_margin: float = 5, hard_margin: float = 0.5
) -> FightParams:
    card, dynamics = twin.card, twin_params(twin)
    spans = {
        name: (low, high) for name, low, high in twin.abilities.select("name", "low", "high").rows()
    }
    spans |= character.abilities
    boss_hp = twin.constant("boss_hp")
    if missing := [name for name in Abilities._fields if name not in spans] + ["boss_hp"] * (
        boss_hp <= 0
    ):
        raise RanniError(f"The twin has no {missing[0]}. Fit it to recordings with both sides' HP.")
    boundary = card.boundary or OPEN_GROUND
    centre = np.array(boundary.polygon.representative_point().coords[0])
    hero, boss = (
        np.array([card.entrance.hero_start, card.entrance.boss_start])
        if card.entrance
        else centre + np.outer([0.5, -0.5], [dynamics.start_distance, 0])
    )
    boss = hero + (boss - hero) * dynamics.start_distance / np.linalg.norm(boss - hero)
    numbers = (
        np.transpose([spans[name] for name in Abilities._fields]),
        hero,
        boss,
        character.hp,
        character.stamina,
        boss_hp,
        boss_hp * card.phase2_hp_frac,
        soft_margin,
        hard_margin,
    )
    return FightParams(
        dynamics, boundary.field(FIELD_RESOLUTION), *(np.asarray(x, np.float32) for x in numbers)
    )


def reset_fight(params: FightParams, ability_draws: Any) -> FightState:
    """Each draw, from 0 to 1, places an ability in its span."""
    low, high = params.ability_spans
    long_ago = jnp.float32(LONG_AGO_STEPS)
    return FightState(
        dodge=reset_dodge(params.twin),
        abilities=low + ability_draws * (high - low),
        hero_place=params.hero_start,
        boss_place=params.boss_start,
        safe_place=params.hero_start,
        roll_way=jnp.array([1.0, 0.0]),
        stamina=params.stamina,
        rested_steps=long_ago,
        swing_age_steps=long_ago,
        hero_hp=params.hero_hp,
        boss_hp=params.boss_hp,
        keys=jnp.zeros(len(KEYS), bool),
    )


def observe_fight(params: FightParams, state: FightState) -> RawObservation:
    return observe_dodge(params.twin, state.dodge)._replace(
        keys=state.keys,
        hero_x=state.hero_place[0],
        hero_y=state.hero_place[1],
        boss_x=state.boss_place[0],
        boss_y=state.boss_place[1],
        boss_height=jnp.float32(0),
        hero_stamina_frac=state.stamina / params.stamina,
        hero_hp_frac=state.hero_hp / params.hero_hp,
        boss_hp_frac=state.boss_hp / params.boss_hp,
    )


def step_fight(
    params: FightParams, state: FightState, keys: Array, noise: StepNoise
) -> tuple[FightState, StepInfo]:
    twin, abilities = params.twin, Abilities(*state.abilities)
    way, _ = facing(jnp.stack([1.0 * keys[FORWARD] - keys[BACK], 1.0 * keys[RIGHT] - keys[LEFT]]))
    hero, rolls, swings = barrier(_begin(params, state, keys, (way != 0).any(), noise))
    roll_way = jnp.where(rolls & (way != 0).any(), way, state.roll_way)
    forward_roll_steps = jnp.where(roll_way[0] > 0.9, hero.roll_age_steps, LONG_AGO_STEPS)
    # Running at the boss, the hero was seldom far off, so the fitted odds say little of that.
    strike = twin.strike[state.dodge.cell]
    in_range = state.dodge.distances[0] <= twin.strike_range[strike] + abilities.strike_range_margin
    dodge, hit_chance = step_boss(twin, state.dodge, hero, forward_roll_steps, noise, in_range)

    swing_age_steps = jnp.where(swings, 0, state.swing_age_steps)
    falls = jnp.floor(abilities.attack_windup_s * twin.step_hz + 0.5) == swing_age_steps
    lands = falls & (state.dodge.distances[0] <= abilities.attack_reach)
    dealt = lands * jnp.minimum(
        jnp.round(abilities.attack_damage * abilities.damage_dealt_factor), state.boss_hp
    )
    harder = jnp.where(state.boss_hp < params.phase2_hp, abilities.phase2_damage_factor, 1)
    threat = jnp.round(twin.damage[strike] * abilities.damage_taken_factor * harder)
    hit = dodge.damage_taken > 0

    spent = rolls * abilities.roll_stamina + swings * abilities.attack_stamina
    sprints = hero.held_steps > twin.timing.max_hold_steps
    rested_steps = jnp.where((spent > 0) | sprints, 0, state.rested_steps + 1)
    regained = (
        (rested_steps > abilities.stamina_pause_s * twin.step_hz)
        * abilities.stamina_per_s
        / twin.step_hz
    )

    places = barrier(_move(params, state, hero, way, roll_way, barrier(dodge.distances[0])))
    edge = look_up(params.field, places[0])[0]
    following = state._replace(
        dodge=dodge._replace(damage_taken=hit * threat),
        boss_place=places[1],
        safe_place=jnp.where(
            edge < params.hard_margin - params.soft_margin, places[0], state.safe_place
        ),
        roll_way=roll_way,
        stamina=jnp.clip(state.stamina - spent + regained, 0, params.stamina),
        rested_steps=rested_steps,
        swing_age_steps=jnp.where(hit, LONG_AGO_STEPS, swing_age_steps + 1),
        hero_hp=jnp.maximum(state.hero_hp - hit * threat, 0),
        boss_hp=state.boss_hp - dealt,
        keys=keys,
    )
    outside = edge >= params.hard_margin
    following = place_hero(params, following, jnp.where(outside, state.safe_place, places[0]))
    return barrier((following, StepInfo(hit_chance, threat, hit * threat, dealt, edge, outside)))


def place_hero(params: FightParams, state: FightState, place: Array) -> FightState:
    """The two cannot overlap, so the hero may push the boss."""
    offset = state.boss_place - place
    distance = jnp.maximum(jnp.sqrt((offset**2).sum()), params.twin.contact_distance)
    return state._replace(
        dodge=state.dodge._replace(distances=jnp.append(distance, state.dodge.distances[1:])),
        hero_place=place,
        boss_place=place + distance * facing(offset + 1e-6)[0],
    )


def _begin(
    params: FightParams, state: FightState, keys: Array, moving: Array, noise: StepNoise
) -> tuple[Hero, Array, Array]:
    """Start a roll or a swing. Both need stamina above 0; a roll also needs a direction."""
    timing, before, able = params.twin.timing, state.dodge.hero, state.stamina > 0
    held_steps = jnp.where(keys[DODGE] | (moving & able), before.held_steps, 0)
    hero = apply_key(
        timing, before._replace(held_steps=held_steps), keys[DODGE], noise.display_noise
    )
    rolls = hero.lock_steps > before.lock_steps
    free = (hero.lock_steps <= 0) & (hero.shown_state < FIRST_STAGGER)
    swings = keys[ATTACK] & ~state.keys[ATTACK] & free & able
    swing_steps = Abilities(*state.abilities).attack_s * params.twin.step_hz
    hero = hero._replace(
        lock_steps=jnp.where(swings, swing_steps, hero.lock_steps),
        buffer_steps=jnp.where(swings, timing.roll_buffer_steps, hero.buffer_steps),
    )
    return hero, rolls, swings


def _move(
    params: FightParams,
    state: FightState,
    hero: Hero,
    way: Array,
    roll_way: Array,
    fitted_distance: Array,
) -> tuple[Array, Array]:
    """Where the hero and the boss end up."""
    twin, abilities = params.twin, Abilities(*state.abilities)
    rolling = hero.roll_age_steps < twin.timing.roll_steps
    run, roll = abilities.run_speed / twin.step_hz, abilities.roll_distance / twin.timing.roll_steps
    swinging = state.swing_age_steps < abilities.attack_s * twin.step_hz
    staggered = ~rolling & (
        (hero.shown_state >= FIRST_STAGGER) | ((hero.lock_steps > 0) & ~swinging)
    )
    sprints = hero.held_steps > twin.timing.max_hold_steps
    speed = jnp.where(sprints, abilities.sprint_speed / twin.step_hz, run) * ~(
        staggered | (hero.lock_steps > 0)
    )
    stride = jnp.where(rolling, roll * roll_way, speed * way)
    recorded_stride = jnp.where(rolling & (roll_way[0] > 0.9), roll, run) * ~staggered
    closed = jnp.clip(state.dodge.distances[0] - fitted_distance, 0, recorded_stride)
    advance = jnp.where(
        stride[0] > 0, stride[0] * closed / jnp.maximum(recorded_stride, 1e-6), stride[0]
    )

    ahead, across = facing(state.boss_place - state.hero_place)
    pursuer = state.hero_place + closed * ahead
    # At the edge the boss veers inwards, and keeps its distance.
    edge = look_up(params.field, pursuer + fitted_distance * ahead)
    outwards = jnp.maximum((ahead * edge[1:]).sum(), 0) * (edge[0] > -BOSS_MARGIN)
    bearing, _ = facing(ahead - 1.5 * outwards * edge[1:])
    return state.hero_place + advance * ahead + stride[
        1
    ] * across, pursuer + fitted_distance * bearing
