"""Stacked LSTMs that predict the next embedding from those before it, as pure functions.

Flax's cells project their input inside the scan, a step at a time. Here that is one matmul for the
whole sequence. At the default size, a minibatch's gradient then takes 25% to 35% less CPU time than
with `nn.LSTMCell`, and 37% to 47% less than with `nn.OptimizedLSTMCell`.

The field names of these tuples are the keys of stored files.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.embeddings.dinov2 import Linear


class Layer(NamedTuple):
    inward: Linear  # the input projection, for all four gates
    recurrent: Any


class Params(NamedTuple):
    layers: tuple[Layer, ...]
    change: Linear  # the output layer: from the input and the top layer to a residual


class Prior(NamedTuple):
    """A linear predictor fitted to the training embeddings. The LSTM learns its residual."""

    mean: Any
    std: Any  # a scalar
    change_std: Any  # a scalar, which scales the LSTM's output
    pulls: Any  # two coefficients: towards the embedding before the last, and towards the mean

    def predict(self, before: Any, last: Any) -> Any:
        return last + self.pulls[0] * (before - last) + self.pulls[1] * (self.mean - last)


def init_params(key: Array, embedding_width: int, width: int, depth: int) -> Params:
    """The output layer starts at zero, so the first predictions are the prior's."""
    init = jax.nn.initializers.lecun_normal()
    bias = jnp.repeat(jnp.array([0.0, 1, 0, 0]), width)  # The forget gate starts open.
    sizes = [embedding_width, *[width] * (depth - 1)]
    layers = tuple(
        Layer(Linear(init(keys[0], (size, 4 * width)), bias), init(keys[1], (width, 4 * width)))
        for keys, size in zip(jax.random.split(key, (depth, 2)), sizes, strict=True)
    )
    change = jnp.zeros((embedding_width + width, embedding_width))
    return Params(layers, Linear(change, change[0]))


def initial_carry(params: Params, batch_size: int) -> tuple:
    """The last embedding, and each layer's state."""
    zeros = partial(np.zeros, dtype=np.float32)
    states = tuple((zeros((batch_size, len(x.recurrent))),) * 2 for x in params.layers)
    return zeros((batch_size, len(params.change.bias))), states


def predict_next(
    params: Params, prior: Prior, carry: tuple, embeddings: Array, first: Array
) -> tuple[tuple, Array]:
    """Inputs are [time, batch]. Row t of the result predicts row t + 1 from the rows up to t."""
    before = jnp.concatenate([carry[0][None], embeddings[:-1]])
    linear = prior.predict(jnp.where(first[..., None], embeddings, before), embeddings)
    inputs = hidden = (embeddings - prior.mean) / prior.std
    states = []
    for layer, state in zip(params.layers, carry[1], strict=True):
        state, hidden = _recur(layer, state, hidden, first)
        states.append(state)
    change = params.change(jnp.concatenate([inputs, hidden], axis=-1))
    return (embeddings[-1], tuple(states)), linear + prior.change_std * change


def _recur(layer: Layer, state: tuple, inputs: Array, first: Array) -> tuple[tuple, Array]:
    def step(state: tuple, row: tuple[Array, Array]) -> tuple[tuple, Array]:
        cell, hidden = (part * ~row[1][:, None] for part in state)
        i, f, g, o = jnp.split(row[0] + hidden @ layer.recurrent, 4, axis=-1)
        cell = jax.nn.sigmoid(f) * cell + jax.nn.sigmoid(i) * jnp.tanh(g)
        hidden = jax.nn.sigmoid(o) * jnp.tanh(cell)
        return (cell, hidden), hidden

    return jax.lax.scan(step, state, (layer.inward(inputs), first))


def cosine_error(predicted: Any, target: Any) -> Any:
    """1 - cosine along the last axis, in NumPy or JAX. A zero vector gives 0."""
    lengths = ((predicted**2).sum(axis=-1) * (target**2).sum(axis=-1) + 1e-24) ** 0.5
    return (lengths > 1e-9) * (1 - (predicted * target).sum(axis=-1) / lengths)


def squared_error(predicted: Any, target: Any) -> Any:
    return ((predicted - target) ** 2).mean(axis=-1)
