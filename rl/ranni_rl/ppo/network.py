"""The actor and critic."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ranni_models.nn.layers import embed, recur
from ranni_models.observations.encoder import Observation
from ranni_rl.ppo.distributions import Distribution
from ranni_rl.runs.config import PpoConfig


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
    dot_general: Any

    @nn.compact
    def __call__(self, observation: Observation, carry: tuple, first: Any) -> tuple[Array, tuple]:
        activation, (width, *others) = ACTIVATIONS[self.config.activation], self.config.hidden_sizes
        hidden = activation(embed(self, observation, width, self.token_count))
        for width in others:
            hidden = activation(nn.Dense(width, dot_general=self.dot_general)(hidden))
        states = []
        for width, state in zip(self.config.lstm_sizes, carry, strict=True):
            state, remembered = recur(nn.OptimizedLSTMCell(width), state, hidden, first)
            # What is seen now also goes round the memory, which is slow to learn to pass it on.
            hidden = jnp.concatenate([hidden, remembered], axis=-1)
            states.append(state)
        return hidden, tuple(states)


class ActorCritic(nn.Module):
    config: PpoConfig
    head: Distribution
    token_count: int
    dot_general: Any = None  # between hidden layers

    @nn.compact
    def __call__(
        self, observation: Observation, carry: tuple, first: Any
    ) -> tuple[Array, Array, tuple]:
        """The head's logits, the value, and the next carry.

        With memory, inputs are [time, lane], and `first` marks where an episode begins.
        """
        names = ["trunk"] if self.config.shared_trunk else ["trunk", "critic_trunk"]
        hidden, carry = zip(
            *(
                Trunk(self.config, self.token_count, self.dot_general, name=name)(
                    observation, own, first
                )
                for name, own in zip(names, carry, strict=True)
            ),
            strict=True,
        )
        logits = nn.Dense(self.head.count, kernel_init=nn.initializers.zeros, name="actor")(
            hidden[0]
        )
        value = nn.Dense(1, name="critic")(hidden[-1])[..., 0]
        return logits + self.head.prior(self.config.initial_key_prob), value, carry

    @nn.nowrap
    def initial_carry(self, lanes: int) -> tuple:
        layers = tuple((jnp.zeros((lanes, width)),) * 2 for width in self.config.lstm_sizes)
        return (layers,) * (1 if self.config.shared_trunk else 2)

    @nn.nowrap
    def init_params(self, key: Array, observation: Observation) -> Any:
        """`observation` is a single one."""
        sequence = jax.tree.map(lambda x: x[None, None], observation)
        return self.init(key, sequence, self.initial_carry(1), jnp.ones((1, 1), bool))

    @nn.nowrap
    def step(
        self, weights: Any, observation: Observation, carry: tuple | None = None, first: Any = None
    ) -> tuple[Array, Array, tuple]:
        """One step of each lane. Without memory, the observation may have any shape."""
        if not self.config.lstm_sizes:
            outputs: Any = self.apply(weights, observation, self.initial_carry(0), None)
            return outputs
        sequence, first = jax.tree.map(lambda x: x[None], (observation, first))
        outputs = self.apply(weights, sequence, carry, first)
        return outputs[0][0], outputs[1][0], outputs[2]
