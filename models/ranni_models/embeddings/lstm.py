"""Stacked LSTMs that predict the next embedding from those before it, as pure maths.

Flax's cells join their kernels anew at each call, which would double the cost of a live step.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.embeddings.dinov2 import Linear


class Layer(NamedTuple):
    inward: Linear
    recurrent: Any


class Weights(NamedTuple):
    layers: tuple[Layer, ...]
    change: Linear  # from the input and the top layer


class Prior(NamedTuple):
    """Plain statistics of the training embeddings. The LSTM learns only what they leave."""

    mean: Any
    std: Any  # one number, as is the next
    change_std: Any
    pulls: Any  # of the next embedding: back to the one before the last, and to the mean

    def guess(self, before: Any, last: Any) -> Any:
        return last + self.pulls[0] * (before - last) + self.pulls[1] * (self.mean - last)


def init_params(key: Array, embedding_width: int, width: int, depth: int) -> Weights:
    """They add nothing to the prior's guess."""
    draw = jax.nn.initializers.lecun_normal()
    bias = jnp.repeat(jnp.array([0.0, 1, 0, 0]), width)  # The second gate keeps the cell.
    sizes = [embedding_width, *[width] * (depth - 1)]
    layers = tuple(
        Layer(Linear(draw(keys[0], (size, 4 * width)), bias), draw(keys[1], (width, 4 * width)))
        for keys, size in zip(jax.random.split(key, (depth, 2)), sizes, strict=True)
    )
    change = jnp.zeros((embedding_width + width, embedding_width))
    return Weights(layers, Linear(change, change[0]))


def initial_carry(weights: Weights, lanes: int) -> tuple:
    """The last embedding, and each layer's state."""
    zeros = partial(np.zeros, dtype=np.float32)
    states = tuple((zeros((lanes, len(x.recurrent))),) * 2 for x in weights.layers)
    return zeros((lanes, len(weights.change.bias))), states


def predict_next(
    weights: Weights, prior: Prior, carry: tuple, embeddings: Array, first: Array
) -> tuple[tuple, Array]:
    """Inputs are [time, lane]. Row t of the result is for row t + 1, and sees rows up to t."""
    before = jnp.concatenate([carry[0][None], embeddings[:-1]])
    guess = prior.guess(jnp.where(first[..., None], embeddings, before), embeddings)
    inputs = hidden = (embeddings - prior.mean) / prior.std
    states = []
    for layer, state in zip(weights.layers, carry[1], strict=True):
        state, hidden = _recur(layer, state, hidden, first)
        states.append(state)
    change = weights.change(jnp.concatenate([inputs, hidden], axis=-1))
    return (embeddings[-1], tuple(states)), guess + prior.change_std * change


def _recur(layer: Layer, state: tuple, inputs: Array, first: Array) -> tuple[tuple, Array]:
    def step(state: tuple, row: tuple[Array, Array]) -> tuple[tuple, Array]:
        cell, hidden = (part * ~row[1][:, None] for part in state)
        admit, keep, candidate, show = jnp.split(row[0] + hidden @ layer.recurrent, 4, axis=-1)
        cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
        hidden = jax.nn.sigmoid(show) * jnp.tanh(cell)
        return (cell, hidden), hidden

    return jax.lax.scan(step, state, (layer.inward(inputs), first))


def cosine_error(predicted: Any, seen: Any) -> Any:
    """1 - cosine along the last axis, in NumPy or JAX. A zero vector gives 0."""
    lengths = ((predicted**2).sum(axis=-1) * (seen**2).sum(axis=-1) + 1e-24) ** 0.5
    return (lengths > 1e-9) * (1 - (predicted * seen).sum(axis=-1) / lengths)


def squared_error(predicted: Any, seen: Any) -> Any:
    return ((predicted - seen) ** 2).mean(axis=-1)
