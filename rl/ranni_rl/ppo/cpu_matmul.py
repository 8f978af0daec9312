"""A dense layer's product, with its gradient arranged for XLA's fastest CPU kernels.

Those kernels take no transposed operand, so compile it with `KEEP_BARRIERS`.
"""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ranni_rl.xla import barrier

TILE_ROWS = 32  # A tile stays in the cache while it is transposed, and a whole batch does not.


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def product(dtype: Any, rows: Array, kernel: Array) -> Array:
    """`rows @ kernel` for two matrices, with factors rounded to `dtype` and sums in float32."""
    return _forward(dtype, rows, kernel)[0]


def _forward(dtype: Any, rows: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    factors = rows.astype(dtype), kernel.astype(dtype)
    return _times(*factors), factors


def _backward(dtype: Any, factors: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    (rows, kernel), cotangent = factors, cotangent.astype(dtype)
    count, width = rows.shape
    tiles = barrier(rows.reshape(-1, math.gcd(count, TILE_ROWS), width).swapaxes(1, 2))
    columns = barrier(tiles.swapaxes(0, 1).reshape(width, count))
    return _times(cotangent, barrier(kernel.T)), _times(columns, cotangent)


_times = partial(jnp.matmul, preferred_element_type=jnp.float32)
product.defvjp(_forward, _backward)


def dot_general(dtype: Any, inputs: Array, kernel: Array, *_: Any, **__: Any) -> Array:
    """`product`, as Flax's `Dense` calls it."""
    rows: Any = product(dtype, inputs.reshape(-1, len(kernel)), kernel)
    return rows.reshape(*inputs.shape[:-1], -1)
