"""Distances and directions, as the encoder and the twin both express them."""

import jax.numpy as jnp
import numpy as np
from jax import Array

DISTANCE_KNOTS = np.array([1.4, 2, 3, 4.5, 7, 12, 25], np.float32)


def distance_ramps(distance: Array) -> Array:
    """A piecewise-linear code: each ramp rises from 0 to 1 between two knots."""
    return jnp.clip((distance[..., None] - DISTANCE_KNOTS[:-1]) / np.diff(DISTANCE_KNOTS), 0, 1)


def distance_from_ramps(ramps: Array) -> Array:
    """Clipped to the first and last knots."""
    return DISTANCE_KNOTS[0] + (ramps * np.diff(DISTANCE_KNOTS)).sum(axis=-1)


def facing(offset: Array) -> tuple[Array, Array]:
    """Unit vectors along an offset, and to its right."""
    ahead = offset / jnp.maximum(jnp.sqrt((offset**2).sum()), 1e-6)
    return ahead, jnp.stack([ahead[1], -ahead[0]])
