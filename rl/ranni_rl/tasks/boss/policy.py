"""Trained weights as a policy that can play the twin, a recording or the game."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array

from ranni_models.observations.encoder import EncoderTables, Memory, blank_memory, encode, remember
from ranni_models.observations.groups import (
    ATTACK,
    DODGE,
    FORWARD,
    KEYS,
    EncoderParams,
    Scene,
    SceneMemory,
    blank_scene_memory,
    observe_scene,
)
from ranni_models.observations.raw import Policy, Reading
from ranni_rl.ppo.distributions import MultiBernoulli
from ranni_rl.ppo.network import ActorCritic

TASK_KEYS = {"dodge": [DODGE], "move": [*range(ATTACK)], "fight": [*range(len(KEYS))]}
HEADS = {
    task: MultiBernoulli(len(keys), usually_down=(FORWARD,) if FORWARD in keys else ())
    for task, keys in TASK_KEYS.items()
}


@dataclass(frozen=True)
class _Greedy:
    """Takes the likelier action. Exploring is for training; in play it only adds mistakes."""

    network: ActorCritic

    def __call__(self, parameters: Any, memory: Memory, reading: Reading) -> tuple[Memory, Array]:
        vocabulary, weights = parameters
        memory = remember(vocabulary, memory, reading)
        logits, _, _ = self.network.step(weights, encode(vocabulary, memory))
        return memory, (logits[0] > 0).astype(jnp.float32)


@dataclass(frozen=True)
class _GreedyPilot:
    network: ActorCritic

    def __call__(
        self, parameters: Any, memory: SceneMemory, scene: Scene
    ) -> tuple[SceneMemory, Array]:
        memory, observation = observe_scene(parameters[0], memory, scene)
        logits, _, _ = self.network.step(parameters[1], observation)
        return memory, jnp.pad(logits > 0, (0, len(KEYS) - len(logits))).astype(jnp.float32)


def dodge_policy(network: ActorCritic, vocabulary: EncoderTables, weights: Any) -> Policy:
    return Policy(_Greedy(network), (vocabulary, weights), blank_memory())


def fight_pilot(network: ActorCritic, known: EncoderParams, weights: Any) -> Policy:
    return Policy(_GreedyPilot(network), (known, weights), blank_scene_memory())
