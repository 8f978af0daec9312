"""What the encoder knows of a boss from a spatial twin. `twin/spatial/forecast.py` builds it."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ranni_datasets.game.profile import ID_PREFIX

TICK_S = 1 / 30  # the resolution of tables by the time in an animation
# The hero's actions: `HERO_ACTIONS` in order, and after them the staggers.
FREE, ROLL, BACKSTEP, SWING, CRITICAL, FLASK, FIRST_STAGGER = range(7)
HERO_TOKEN_S, HERO_TOKENS = 0.1, 30  # for each action
BOSS_TOKEN_S, BOSS_TOKENS = 0.15, 32  # for each move
TAP_STEPS = (0.2, 0.95)  # A tap must last a frame of the game, and end within its step.


class Threat(NamedTuple):
    """A strike to come, by the ensemble's mean. Times are in its move."""

    start_s: Any
    end_s: Any
    s_per_m: Any
    range: Any
    half_arc: Any
    centre: Any
    damage_frac: Any
    advance: Any  # how far the boss moves forward before it
    press_s: Any  # the best moment to release dodge


class SpatialTables(NamedTuple):
    step_s: Any
    anim_ids: Any  # [move]; move 0 is every unknown one
    flinch_ranges: Any  # [range, (lowest id, highest id)]
    hero_ranges: Any  # [range, (lowest id, highest id, action)]
    threats: Any  # [move, tick, (next, the one after) x Threat]
    outlook: Any  # [move, tick, (seconds until any strike is likely, seconds left in the move)]
    roll_s: Any  # [action]
    iframes_s: Any
    heal_s: Any
    flasks: Any
    flask_hp_frac: Any

    @property
    def hero_token_count(self) -> int:
        return len(self.roll_s) * HERO_TOKENS

    @property
    def token_count(self) -> int:
        return self.hero_token_count + len(self.anim_ids) * BOSS_TOKENS


def tick(time_s: Any, count: int) -> Any:
    return jnp.clip(time_s / TICK_S + 0.5, 0, count - 1).astype(jnp.int32)


def tap_steps(wait_s: Any, step_s: Any) -> Any:
    """How long dodge is held: until the best moment if that is in this step, else briefly.

    A roll starts as the key comes up, so this times it far finer than a step.
    """
    (shortest, longest), wanted = TAP_STEPS, wait_s / step_s
    is_due = wanted < (shortest + longest + 1) / 2
    return jnp.where(is_due, jnp.clip(wanted, shortest, longest), shortest)


def hero_action_of(hero_ranges: Any, anim_id: Any) -> Any:
    """For NumPy and JAX alike."""
    lowest, highest, actions = hero_ranges.T
    own = (anim_id % ID_PREFIX)[..., None]
    return (actions * ((lowest <= own) & (own <= highest))).max(axis=-1)


def token_map(source: SpatialTables, target: SpatialTables) -> np.ndarray:
    """For each of the target's tokens, the source's for the same thing, or for an unknown move."""
    move = (target.anim_ids[:, None] == source.anim_ids).argmax(axis=1)
    boss = source.hero_token_count + move[:, None] * BOSS_TOKENS + np.arange(BOSS_TOKENS)
    return np.append(np.arange(target.hero_token_count), boss)
