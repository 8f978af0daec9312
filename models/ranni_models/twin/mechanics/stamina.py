"""The stamina of a hero who only rolls. Random play never runs out, so its figures are assumed."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.twin.mechanics.hero import Hero

FULL = np.float32(170)  # It decides only how soon a hero who never rests first runs out.


class StaminaRules(NamedTuple):
    roll: Any
    per_step: Any
    pause_steps: Any  # from a roll's start until stamina returns


def spend(rules: StaminaRules, stamina: Array, before: Hero, hero: Hero) -> tuple[Array, Hero]:
    """Once a step's key has acted. A roll that leaves none bars the next until some is back."""
    rolls = hero.lock_steps > before.lock_steps
    rested_steps = jnp.clip(
        before.roll_age_steps - rolls * hero.roll_age_steps - rules.pause_steps, 0, 1
    )
    stamina = jnp.minimum(stamina + rules.per_step * rested_steps, FULL) - rolls * rules.roll
    recovery_steps = rules.pause_steps - hero.roll_age_steps - stamina / rules.per_step
    lock_steps = jnp.where(rolls & (stamina <= 0), recovery_steps, -jnp.inf)
    return stamina, hero._replace(lock_steps=jnp.maximum(hero.lock_steps, lock_steps))
