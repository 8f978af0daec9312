"""Whether a strike connects: the hero must be within its reach and outside i-frames."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_features.runs import FIRST_STAGGER
from ranni_models.observations.geometry import DISTANCE_KNOTS, distance_ramps

ROLL_KNOT_SPACING_S = 0.28
ROLL_KNOTS_S = ROLL_KNOT_SPACING_S * np.arange(5, dtype=np.float32)
# Reach is judged by the distance this long before, when a roll that dodges the strike has not yet
# changed it. The roll's whole effect is then fitted, and does not depend on simulated distances.
REACH_LAG_STEPS = 3
LEAST_ACTIVE_S = 0.04  # of a strike


class Iframes(NamedTuple):
    """On the roll's clock, in steps."""

    iframes_from_steps: Any
    iframes_until_steps: Any
    iframes_from_blur_steps: Any
    iframes_until_blur_steps: Any


def exposure(iframes: Iframes, roll_age_steps: Array) -> Array:
    """The probability that i-frames do not cover a strike. Edges are soft, as steps are coarse."""
    start, end, start_blur, end_blur = iframes
    return 1 - jax.nn.sigmoid((roll_age_steps - start) / start_blur) * jax.nn.sigmoid(
        (end - roll_age_steps) / end_blur
    )


def exposed_share(
    iframes: Iframes, roll_age_steps: Any, falls_now: Array, lingers_on: Array
) -> Array:
    """A strike meets an exposed hero as it falls, or a row later if it outlasts the i-frames."""
    was_covered = 1 - exposure(iframes, roll_age_steps - 1)
    return exposure(iframes, roll_age_steps) * (falls_now + lingers_on * was_covered)


def best_roll_start(start: np.ndarray, end: np.ndarray, iframes: float) -> np.ndarray:
    """Centres the i-frames on each strike, and on the next too if one roll can cover both."""
    both = np.roll(end, -1)
    covers_both = (both > end) & (both - start < iframes)
    return (start + np.where(covers_both, both, end) - iframes) / 2


def scale_odds(prob: Array, factor: Array) -> Array:
    return prob * factor / (1 + prob * (factor - 1))


def reach_terms(distance: Array, roll_age_s: Array, hero_state: Array, staggers: int) -> Array:
    """The terms whose weighted sum is a strike's log-odds of reaching the hero.

    A roll counts beyond its i-frames, because it carries the hero past or under the boss.
    """
    rolling = jnp.maximum(
        1 - jnp.abs(roll_age_s[..., None] - ROLL_KNOTS_S) / ROLL_KNOT_SPACING_S, 0
    )
    staggered = jax.nn.one_hot(hero_state - FIRST_STAGGER, staggers)
    constant = jnp.ones_like(distance)[..., None]
    return jnp.concatenate([constant, distance_ramps(distance), rolling, staggered], axis=-1)


def reach_columns(stagger_names: Iterable[str]) -> list[str]:
    return [
        "reach",
        *(f"reach_at_{knot:g}" for knot in DISTANCE_KNOTS[1:]),
        *(f"reach_roll_{knot:g}s" for knot in ROLL_KNOTS_S),
        *(f"reach_{name}" for name in stagger_names),
    ]
