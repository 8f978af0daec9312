"""A user's Flax module as PPO's network."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ranni_datasets.errors import RanniError
from ranni_models.nn.observation import Observation
from ranni_rl.ppo.distributions import Distribution
from ranni_rl.ppo.network import Network


class _FeedForward(Network):
    module: nn.Module
    initial_key_prob: float

    def __call__(
        self, observation: Observation, carry: tuple, first: Any
    ) -> tuple[Array, Array, tuple]:
        outputs, batch = self.module(observation), observation.features.shape[:-1]
        count = self.distribution.count
        shapes = [jnp.shape(x) for x in outputs] if isinstance(outputs, tuple) else []
        if shapes not in ([(*batch, count), batch], [(*batch, count), (*batch, 1)]):
            raise RanniError(
                f"{type(self.module).__name__} must return (logits, value), with the shapes "
                f"[..., {count}] and [...], for features of the shape [..., size]."
            )
        logits = outputs[0] + self.distribution.initial_logits(self.initial_key_prob)
        return logits, outputs[1].reshape(batch), carry


def own_network(
    module: Any, distribution: Distribution, token_count: int, initial_key_prob: float
) -> Network:
    """`module` is a class or an instance. These fields are filled in, if it declares them."""
    kind = module if isinstance(module, type) else type(module)
    if not issubclass(kind, nn.Module):
        raise RanniError(f"The network must be a flax.linen.Module, not {module!r:.60}.")
    known = {"distribution": distribution, "key_count": distribution.count}
    known |= {"token_count": token_count, "initial_key_prob": initial_key_prob}
    fields = {x.name: known[x.name] for x in dataclasses.fields(kind) if x.name in known}
    built = module(**fields) if module is kind else module.clone(**fields)
    if isinstance(built, Network):
        return built
    return _FeedForward(distribution, built, initial_key_prob)
