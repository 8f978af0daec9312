"""Network parts that the policy, the world model and RUDDER share."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ranni_models.nn.observation import Observation


def embed(owner: nn.Module, observation: Observation, width: int, token_count: int) -> Array:
    """A first layer: the features' projection plus each token's vector. Call it inside `owner`."""
    hidden = nn.Dense(width)(observation.features)
    if token_count:
        table = owner.param("embedding", nn.initializers.normal(0.1), (token_count, width))
        for token in jnp.unstack(observation.tokens, axis=-1):
            hidden += jnp.asarray(table).at[token].get(mode="promise_in_bounds")
    return hidden


def recur(cell: nn.RNNCellBase, state: Any, inputs: Array, first: Any) -> tuple[Any, Array]:
    """Scan a cell over [time, batch] inputs, resetting its state to zeros where `first` is set."""

    def step(cell: Any, state: Any, row: tuple[Array, Array]) -> tuple[Any, Array]:
        return cell(jax.tree.map(lambda part: part * ~row[1][:, None], state), row[0])

    scan = nn.scan(step, variable_broadcast="params", split_rngs={"params": False})
    return scan(cell, state, (inputs, first))
