"""The actor and critic, and the distribution over keys that the actor stands for."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ranni_rl.config import PpoConfig
from ranni_rl.environment import Observation


class Trunk(nn.Module):
    config: PpoConfig
    token_count: int

    @nn.compact
    def __call__(self, observation: Observation) -> Array:
        hidden = observation.features
        for layer, width in enumerate(self.config.hidden_sizes):
            hidden = nn.Dense(width)(hidden)
            if layer == 0 and self.token_count:
                table = self.param(
                    "embedding", nn.initializers.normal(0.1), (self.token_count, width)
                )
                for token in jnp.unstack(observation.tokens, axis=-1):
                    hidden += jnp.asarray(table).at[token].get(mode="promise_in_bounds")
            hidden = getattr(nn, self.config.activation)(hidden)
        return hidden


class ActorCritic(nn.Module):
    config: PpoConfig
    key_count: int
    token_count: int

    @nn.compact
    def __call__(self, observation: Observation) -> tuple[Array, Array]:
        """Each key's log-odds of being down, and the state's value."""
        hidden = Trunk(self.config, self.token_count, name="trunk")(observation)
        logits = nn.Dense(self.key_count, kernel_init=nn.initializers.zeros, name="actor")(hidden)
        # From even odds, the first lesson would be never to press, and exploring would end.
        logits += math.log(self.config.initial_key_prob / (1 - self.config.initial_key_prob))
        if not self.config.shared_trunk:
            hidden = Trunk(self.config, self.token_count, name="critic_trunk")(observation)
        return logits, nn.Dense(1, name="critic")(hidden)[..., 0]


def sample_keys(key: Array, logits: Array) -> Array:
    return jax.random.uniform(key, logits.shape) < jax.nn.sigmoid(logits)


def log_prob(logits: Array, keys_down: Array) -> Array:
    return (keys_down * logits - jax.nn.softplus(logits)).sum(axis=-1)


def entropy(logits: Array) -> Array:
    return (jax.nn.softplus(logits) - jax.nn.sigmoid(logits) * logits).sum(axis=-1)
