"""Trained weights as a policy that can play the twin, a recording or the game."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array

from ranni_models.encoder import Memory, Vocabulary, blank_memory, encode, remember
from ranni_models.reading import Policy, Reading
from ranni_rl.network import ActorCritic


@dataclass(frozen=True)
class _Greedy:
    """Takes the likelier action. Exploring is for training; in play it only adds mistakes."""

    network: ActorCritic

    def __call__(self, parameters: Any, memory: Memory, reading: Reading) -> tuple[Memory, Array]:
        vocabulary, weights = parameters
        memory = remember(vocabulary, memory, reading)
        logits, _, _ = self.network.step(weights, encode(vocabulary, memory))
        return memory, (logits[0] > 0).astype(jnp.float32)


def dodge_policy(network: ActorCritic, vocabulary: Vocabulary, weights: Any) -> Policy:
    return Policy(_Greedy(network), (vocabulary, weights), blank_memory())
