"""A trained network as a policy that can play the twin, a recording or the game."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array

from ranni_models.observations.actions import ActionSet
from ranni_models.observations.encoder import Encoder
from ranni_models.observations.raw import RawObservation
from ranni_models.observations.tables import EncoderParams
from ranni_models.policies.policy import Policy
from ranni_rl.ppo.network import Network


@dataclass(frozen=True)
class _GreedyStep:
    """Takes the distribution's mode. Sampling is for training; in play it only adds mistakes."""

    network: Network
    encoder: Encoder
    actions: ActionSet

    def __call__(self, params: tuple, state: tuple, raw: RawObservation) -> tuple[Any, Array]:
        encoder_state, observation = self.encoder(params[0], state[0], raw)
        logits, _, carry = self.network.step_one(params[1], observation, state[1])
        keys = self.actions.to_keys(self.network.distribution.mode(logits))
        return (encoder_state, carry), keys.astype(jnp.float32)


def greedy_policy(
    network: Network,
    params: Any,
    encoder: Encoder,
    encoder_params: EncoderParams,
    actions: ActionSet,
) -> Policy:
    state = encoder.initial_state, network.initial_carry(1)
    return Policy(_GreedyStep(network, encoder, actions), (encoder_params, params), state)
