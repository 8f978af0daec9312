"""The hero: from key presses and hits to rolls, staggers and the animation shown.

Times are in steps. A roll's clock starts on the row where the key comes up, or later if the
release had to wait in the input buffer. What the game shows lags that clock.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ranni_features.runs import FIRST_STAGGER, FREE, ROLLING
from ranni_models.nn.packing import select

LONG_AGO_STEPS = 99.0


class HeroTiming(NamedTuple):
    max_hold_steps: Any  # a longer press sprints and does not roll
    roll_steps: Any  # until the next roll may start
    roll_buffer_steps: Any  # how long before that a release is remembered
    roll_shows_steps: Any  # until the roll's animation is read
    stagger_shows_steps: Any  # from a hit until its stagger is read
    shows_jitter_steps: Any  # half the width of the noise on those two
    stagger_lock_steps: Any  # [stagger]: from the hit until a roll may start
    stagger_buffer_steps: Any  # [stagger]
    stagger_length_steps: Any  # [stagger]: how long it shows, if no roll ends it


class Shown(NamedTuple):
    """A hero state that is shown between two times, both counted from now."""

    state: Array
    from_steps: Array
    until_steps: Array


class Hero(NamedTuple):
    held_steps: Array
    roll_age_steps: Array
    roll_queued: Array
    lock_steps: Array  # until a roll may start
    buffer_steps: Array
    showing: Shown
    upcoming: Shown

    @property
    def shown_state(self) -> Array:
        return jnp.where(self.showing.until_steps > 0, self.showing.state, FREE)


def rested_hero() -> Hero:
    zero, long_ago = jnp.float32(0), jnp.float32(LONG_AGO_STEPS)
    nothing = Shown(jnp.int32(FREE), zero, zero)
    return Hero(zero, long_ago, jnp.bool_(False), -long_ago, zero, nothing, nothing)


def apply_key(timing: HeroTiming, hero: Hero, pressed: Array, noise: Array) -> Hero:
    """The first half of a step: start a roll if one is due. `noise` is two draws from -1 to 1."""
    released = ~pressed & (hero.held_steps > 0) & (hero.held_steps <= timing.max_hold_steps)
    queued = hero.roll_queued | (released & (hero.lock_steps <= hero.buffer_steps))
    starts = queued & (hero.lock_steps <= 0)
    age_steps = jnp.where(hero.roll_queued, -hero.lock_steps, 0)  # it began between two rows
    shows_steps = timing.roll_shows_steps - age_steps
    jitter_steps = jnp.where(hero.roll_queued, -0.5, noise[0] * timing.shows_jitter_steps)
    roll = Shown(
        jnp.int32(ROLLING),
        shows_steps + jitter_steps,
        shows_steps + timing.roll_steps + noise[1] / 2,
    )
    return Hero(
        held_steps=jnp.where(pressed, hero.held_steps + 1, 0),
        roll_age_steps=jnp.where(starts, age_steps, hero.roll_age_steps),
        roll_queued=queued & ~starts,
        lock_steps=jnp.where(starts, timing.roll_steps - age_steps, hero.lock_steps),
        buffer_steps=jnp.where(starts, timing.roll_buffer_steps, hero.buffer_steps),
        showing=hero.showing,
        upcoming=select(starts, roll, hero.upcoming),
    )


def apply_hit(timing: HeroTiming, hero: Hero, into_state: Array, noise: Array) -> Hero:
    """The second half: stagger the hero unless `into_state` is FREE, then let a step pass."""
    struck = into_state >= FIRST_STAGGER
    kind = jnp.maximum(into_state - FIRST_STAGGER, 0)
    shows_steps = timing.stagger_shows_steps + noise[0] * timing.shows_jitter_steps
    ends_steps = timing.stagger_shows_steps + timing.stagger_length_steps[kind] + noise[1] / 2
    upcoming = _pass_step(select(struck, Shown(into_state, shows_steps, ends_steps), hero.upcoming))
    return Hero(
        held_steps=hero.held_steps,
        roll_age_steps=jnp.where(struck, LONG_AGO_STEPS, hero.roll_age_steps + 1),
        roll_queued=hero.roll_queued & ~struck,
        lock_steps=jnp.where(struck, timing.stagger_lock_steps[kind], hero.lock_steps) - 1,
        buffer_steps=jnp.where(struck, timing.stagger_buffer_steps[kind], hero.buffer_steps),
        showing=select(upcoming.from_steps <= 0, upcoming, _pass_step(hero.showing)),
        upcoming=upcoming,
    )


def _pass_step(shown: Shown) -> Shown:
    return Shown(shown.state, shown.from_steps - 1, shown.until_steps - 1)
