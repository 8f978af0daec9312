"""Directions and boxes. Every offset is rounded to a sixteenth of a pixel.

Sums of such numbers are exact, so the same presses give the same game on any machine.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ranni_models.xla import barrier
from ranni_rl.duel.rules import Weapon

SUBPIXELS = 16
_SINE_TERMS = [(-1) ** n / math.factorial(2 * n + 1) for n in reversed(range(6))]


class Hitbox(NamedTuple):
    """A blade or a dagger: its centre and direction, and whether it is there at all."""

    x: Any
    y: Any
    angle: Any
    active: Any


def wrap(degrees: Any) -> Array:
    """Whole degrees, into -180 to 179."""
    return degrees - 360 * jnp.floor((degrees + 180.5) * (1 / 360))


def sine(degrees: Any) -> Array:
    """Taylor's series, exact to float32. Unlike XLA's sine, it vectorises on a CPU."""
    radians = (jnp.abs(wrap(degrees + 90)) - 90) * (math.pi / 180)
    series: Any = _SINE_TERMS[0]
    for term in _SINE_TERMS[1:]:
        series = series * (radians * radians) + term
    return barrier(radians * series)


def cosine(degrees: Any) -> Array:
    return sine(degrees + 90)


def snap(pixels: Any) -> Array:
    return jnp.floor(pixels * SUBPIXELS + 0.5) * (1 / SUBPIXELS)


def offset(degrees: Any, pixels: Any) -> tuple[Array, Array]:
    return snap(pixels * cosine(degrees)), snap(pixels * sine(degrees))


def touches(hitbox: Hitbox, weapon: Weapon, x: Array, y: Array, size: float) -> Array:
    """Whether the upright box round a weapon overlaps a square of `size` centred on x, y."""
    across, down = jnp.abs(cosine(hitbox.angle)), jnp.abs(sine(hitbox.angle))
    half_width = snap((weapon.length * across + weapon.width * down) / 2)
    half_height = snap((weapon.length * down + weapon.width * across) / 2)
    return barrier(
        hitbox.active
        & (jnp.abs(hitbox.x - x) < half_width + size / 2)
        & (jnp.abs(hitbox.y - y) < half_height + size / 2)
    )
