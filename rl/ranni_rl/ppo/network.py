"""What PPO needs of a network, and the default actor-critic."""

from functools import partial
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ranni_models.nn.layers import embed, recur
from ranni_models.nn.observation import Observation
from ranni_rl.ppo.config import NetworkConfig
from ranni_rl.ppo.distributions import Distribution

ACTIVATIONS = {"relu": nn.relu, "tanh": nn.tanh}


class Network(nn.Module):
    """Subclass it with a `__call__(observation, carry, first) -> (logits, value, carry)`.

    A recurrent one also gives `initial_carry`. Its inputs are then [time, batch], and `first`
    marks the rows on which an episode begins.
    """

    distribution: Distribution

    @nn.nowrap
    def initial_carry(self, batch_size: int) -> tuple:
        return ()

    @nn.nowrap
    def for_updates(self) -> Self:
        """The same function of the same params, arranged for computing gradients."""
        return self

    @property
    def recurrent(self) -> bool:
        return bool(jax.tree.leaves(self.initial_carry(0)))

    @nn.nowrap
    def init_params(self, key: Array, observation: Observation) -> Any:
        """`observation` is a single one."""
        sequence = jax.tree.map(lambda x: x[None, None], observation)
        return self.init(key, sequence, self.initial_carry(1), jnp.ones((1, 1), bool))

    @nn.nowrap
    def param_shapes(self, observation: Observation) -> Any:
        return jax.eval_shape(lambda x: self.init_params(jax.random.key(0), x), observation)

    @nn.nowrap
    def step(
        self, params: Any, observation: Observation, carry: tuple, first: Any
    ) -> tuple[Array, Array, tuple]:
        """One time step of a batch."""
        if not self.recurrent:
            outputs: Any = self.apply(params, observation, carry, first)
            return outputs
        sequence, first = jax.tree.map(lambda x: x[None], (observation, first))
        outputs = self.apply(params, sequence, carry, first)
        return outputs[0][0], outputs[1][0], outputs[2]

    @nn.nowrap
    def step_one(
        self, params: Any, observation: Observation, carry: tuple, first: Any = False
    ) -> tuple[Array, Array, tuple]:
        """One time step of a single episode, whose carry starts as `initial_carry(1)`."""
        observation, first = jax.tree.map(lambda x: jnp.asarray(x)[None], (observation, first))
        logits, value, carry = self.step(params, observation, carry, first)
        return logits[0], value[0], carry


class Trunk(nn.Module):
    config: NetworkConfig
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
            # A skip connection, since an LSTM is slow to learn to pass its input through.
            hidden = jnp.concatenate([hidden, remembered], axis=-1)
            states.append(state)
        return hidden, tuple(states)


class ActorCritic(Network):
    """An MLP over the features and embedded tokens, followed by any LSTM layers."""

    config: NetworkConfig
    token_count: int
    dot_general: Any = None  # between hidden layers

    @nn.compact
    def __call__(
        self, observation: Observation, carry: tuple, first: Any
    ) -> tuple[Array, Array, tuple]:
        trunk = partial(Trunk, self.config, self.token_count, self.dot_general)
        names = ["trunk"] if self.config.shared_trunk else ["trunk", "critic_trunk"]
        outputs = [
            trunk(name=x)(observation, own, first) for x, own in zip(names, carry, strict=True)
        ]
        hidden, carry = zip(*outputs, strict=True)
        actor = nn.Dense(self.distribution.count, kernel_init=nn.initializers.zeros, name="actor")
        logits = actor(hidden[0]) + self.distribution.initial_logits(self.config.initial_key_prob)
        return logits, nn.Dense(1, name="critic")(hidden[-1])[..., 0], carry

    @nn.nowrap
    def initial_carry(self, batch_size: int) -> tuple:
        layers = tuple((jnp.zeros((batch_size, width)),) * 2 for width in self.config.lstm_sizes)
        return (layers,) * (1 if self.config.shared_trunk else 2)

    @nn.nowrap
    def for_updates(self) -> Self:
        return self.clone(dot_general=_bfloat16_dot) if self.config.mixed_precision else self


def _bfloat16_dot(inputs: Array, kernel: Array, *_: Any, **__: Any) -> Array:
    factors = inputs.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
    return jnp.matmul(*factors, preferred_element_type=jnp.float32)
