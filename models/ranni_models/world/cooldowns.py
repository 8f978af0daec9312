"""A boss seldom repeats a move soon, for far longer than a recurrent state remembers."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

BIN_STEPS, BINS = 15, 28  # about 45 s at 9 steps a second
LONG_AGO = np.int16(BIN_STEPS * BINS - 1)


def move_ages(before: Any, first_tokens: Any, boss_token: Any, first: Any) -> Array:
    """Steps since each move last began, as [time, batch, move]. `before` is [batch, move]."""

    def step(ages: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        older = jnp.where(row[1][:, None], LONG_AGO, jnp.minimum(ages + 1, LONG_AGO))
        ages = jnp.where(row[0][:, None] == np.asarray(first_tokens), 0, older)
        return ages, ages

    return jax.lax.scan(step, before, (boss_token, first))[1]


class Cooldowns(nn.Module):
    """What a move's age adds to its logit of coming next: a learned staircase for each move."""

    @nn.compact
    def __call__(self, ages: Array) -> Array:
        move_count = ages.shape[-1]
        rises = self.param("rises", nn.initializers.zeros, (move_count, BINS))
        staircase = jnp.cumsum(rises[:, ::-1], axis=1)[:, ::-1]
        return staircase[np.arange(move_count), ages // BIN_STEPS]
