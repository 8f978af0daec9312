"""The actor and critic, and the distribution over keys that the actor stands for."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ranni_models.encoder import Observation
from ranni_models.layers import embed
from ranni_rl.config import PpoConfig


@jax.custom_jvp
def tanh(x: Array) -> Array:
    """Lambert's continued fraction: within 0.0001 of XLA's tanh, at half its cost on a CPU."""
    x = jnp.clip(x, -4.97, 4.97)
    s = x * x
    return x * (135135 + s * (17325 + s * (378 + s))) / (135135 + s * (62370 + s * (3150 + 28 * s)))


tanh.defjvps(lambda change, y, _: change * (1 - y * y))
ACTIVATIONS = {"relu": nn.relu, "tanh": tanh}


class Trunk(nn.Module):
    config: PpoConfig
    token_count: int

    @nn.compact
    def __call__(self, observation: Observation) -> Array:
        activation, (first, *others) = ACTIVATIONS[self.config.activation], self.config.hidden_sizes
        hidden = activation(embed(self, observation, first, self.token_count))
        for width in others:
            hidden = activation(nn.Dense(width)(hidden))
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
