"""Action distributions. The last axis of `logits` and `uniforms` has their `count`."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array


@dataclass(frozen=True)
class MultiBernoulli:
    """Independent Bernoulli variables, such as keys. An action is [count] booleans."""

    count: int
    usually_down: tuple[int, ...] = ()  # keys that an untrained policy mostly holds

    def initial_logits(self, key_prob: float) -> Array:
        """At a probability of 0.5, presses are mostly penalised and the policy stops exploring."""
        signs = jnp.array([-1 if key in self.usually_down else 1 for key in range(self.count)])
        return signs * math.log(key_prob / (1 - key_prob))

    def sample(self, uniforms: Array, logits: Array) -> Array:
        return uniforms < jax.nn.sigmoid(logits)

    def mode(self, logits: Array) -> Array:
        return logits > 0

    def log_prob(self, logits: Array, action: Array) -> Array:
        return (action * logits - jax.nn.softplus(logits)).sum(axis=-1)

    def entropy(self, logits: Array) -> Array:
        return (jax.nn.softplus(logits) - jax.nn.sigmoid(logits) * logits).sum(axis=-1)


@dataclass(frozen=True)
class Categorical:
    """One of `count` actions. An action is its index."""

    count: int

    def initial_logits(self, key_prob: float) -> Array:
        return jnp.zeros(self.count)

    def sample(self, uniforms: Array, logits: Array) -> Array:
        return (logits - jnp.log(-jnp.log(uniforms))).argmax(axis=-1)  # the Gumbel-max trick

    def mode(self, logits: Array) -> Array:
        return logits.argmax(axis=-1)

    def log_prob(self, logits: Array, action: Array) -> Array:
        return (jax.nn.one_hot(action, self.count) * jax.nn.log_softmax(logits)).sum(axis=-1)

    def entropy(self, logits: Array) -> Array:
        return -(jax.nn.softmax(logits) * jax.nn.log_softmax(logits)).sum(axis=-1)


Distribution = MultiBernoulli | Categorical
