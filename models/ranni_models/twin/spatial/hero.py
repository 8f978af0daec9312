"""One step of the hero, in continuous time. Times count from the step's read."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ranni_models.observations.actions import BACK, FORWARD, LEFT, RIGHT
from ranni_models.observations.spatial_tables import (
    BACKSTEP,
    CRITICAL,
    FLASK,
    FREE,
    ROLL,
    SWING,
    TICK_S,
)
from ranni_models.twin.spatial.params import SpatialParams
from ranni_models.twin.spatial.presses import (
    Press,
    Presses,
    a_step_later,
    first_taken,
    forgotten,
    sent,
)
from ranni_models.xla import barrier

NEVER_S = 1e3


class HeroState(NamedTuple):
    position: Any
    action: Any
    clock_s: Any
    way: Any  # of the action's travel; its length scales that
    stamina: Any
    rest_s: Any  # until stamina returns
    presses: Presses
    keys: Any


class HeroStep(NamedTuple):
    """What the rest of the fight needs to know of the step."""

    exposed_from_s: Any
    exposed_to_s: Any
    effect_of: Any  # the action whose blow or heal falls in this step, else FREE
    effect_s: Any
    began: Any  # an action, else FREE


def unit(offset: Array) -> Array:
    return offset * (1 / jnp.sqrt(offset.real**2 + offset.imag**2 + 1e-9))


def rotation(radians: Array) -> Array:
    return jnp.cos(radians) + 1j * jnp.sin(radians)


def step_hero(
    params: SpatialParams,
    member: Array,
    hero: HeroState,
    keys: Array,
    tap_s: Array,
    to_boss: Array,
    can_critical: Array,
    uniforms: Array,
) -> tuple[HeroState, HeroStep]:
    """It takes two uniform draws. Hits and bodies are left to the caller."""
    rules, step_s = params.hero, params.step_s
    lag_s = rules.lag_s[member] + rules.jitter_s * (2 * uniforms[0] - 1)
    presses = barrier(sent(hero.presses, hero.keys, keys, lag_s, tap_s))
    began, start_s = barrier(
        first_taken(presses, [_start_s(params, hero, x) for x in presses], step_s)
    )
    begins = start_s < step_s

    old_way, new_way = _held_direction(hero.keys), _held_direction(keys)
    held = jnp.where(start_s < lag_s, old_way, new_way)
    began = jnp.where((began == ROLL) & (held == 0), BACKSTEP, began)
    began = jnp.where((began == SWING) & can_critical, CRITICAL, began)
    way = unit(to_boss) * _way(params, began, held, uniforms[1])

    free_s = jnp.clip(rules.length_s[hero.action] - hero.clock_s, 0, start_s)
    turn_s = jnp.clip(lag_s, free_s, start_s)
    run = rules.run_speed * (old_way * (turn_s - free_s) + new_way * (start_s - turn_s))
    travel = (
        hero.way * _travel(params, hero.action, hero.clock_s, hero.clock_s + free_s)
        + run * unit(to_boss - run * unit(to_boss) / 2)  # Locked on, a sideways run circles.
        + way * _travel(params, began, jnp.zeros(()), step_s - start_s)
    )
    rested_s = jnp.clip(start_s - jnp.maximum(hero.rest_s, 0), 0, step_s)
    stamina = jnp.minimum(hero.stamina + rules.stamina_per_s * rested_s, rules.stamina)
    goes_on = hero.clock_s + step_s < rules.length_s[hero.action]
    cost = rules.stamina_cost[began]
    after = HeroState(
        position=hero.position + travel,
        action=jnp.where(begins, began, hero.action * goes_on),
        clock_s=jnp.where(begins, -start_s, hero.clock_s) + step_s,
        way=jnp.where(begins, way, hero.way),
        stamina=stamina - cost,
        rest_s=jnp.where(cost > 0, rules.rest_s[began] + start_s, hero.rest_s) - step_s,
        presses=a_step_later(forgotten(presses, begins, start_s), step_s),
        keys=keys,
    )
    effect_s = rules.effect_s[hero.action] - hero.clock_s
    return after, HeroStep(
        exposed_from_s=jnp.clip(rules.iframes_s[member, hero.action] - hero.clock_s, 0, step_s),
        exposed_to_s=jnp.where(rules.iframes_s[member, began] > 0, start_s, step_s),
        effect_of=hero.action * ((effect_s > 0) & (effect_s <= start_s)),
        effect_s=effect_s,
        began=began,
    )


def _start_s(params: SpatialParams, hero: HeroState, press: Press) -> Array:
    """When a press would take effect, unless the buffer forgets it first."""
    rules = params.hero
    free_s = jnp.where(press.action == ROLL, rules.roll_s[hero.action], rules.attack_s[hero.action])
    rested_s = jnp.maximum(hero.rest_s, 0) - hero.stamina / rules.stamina_per_s
    rested_s *= (hero.stamina <= 0) & (press.action != FLASK)
    start_s = jnp.maximum(jnp.maximum(press.arrives_s, free_s - hero.clock_s), rested_s)
    kept = (press.action != FREE) & (start_s <= press.arrives_s + rules.buffer_s)
    return jnp.where(kept, start_s, NEVER_S)


def _held_direction(keys: Array) -> Array:
    """1 is towards the boss, and 1j to the left."""
    down = keys.astype(jnp.float32)
    return unit(down[FORWARD] - down[BACK] + 1j * (down[LEFT] - down[RIGHT]))


def _way(params: SpatialParams, action: Array, held: Array, uniform: Array) -> Array:
    side = (held.real < 0.3).astype(jnp.int32) + (held.real < -0.3)
    share = jnp.clip(uniform, 0.005, 0.995)
    veer = params.hero.roll_scatter[side] * jnp.log(share / (1 - share)) / 1.7  # nearly normal
    roll = held * params.hero.roll_scale[side] * rotation(veer)
    return jnp.where(action == ROLL, roll, jnp.where(action == BACKSTEP, -1, 1))


def _travel(params: SpatialParams, action: Array, from_s: Array, to_s: Array) -> Array:
    table = params.hero.travelled

    def so_far(time_s: Array) -> Array:
        place = jnp.clip(time_s / TICK_S, 0, table.shape[1] - 1.001)
        whole = place.astype(jnp.int32)
        return (whole + 1 - place) * table[action, whole] + (place - whole) * table[
            action, whole + 1
        ]

    return so_far(to_s) - so_far(from_s)
