"""Policies that play in order to teach a spatial twin, and not to win."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.observations.actions import KEYS
from ranni_models.observations.raw import RawObservation
from ranni_models.observations.spatial_groups import BOSS_CLOCK
from ranni_models.observations.spatial_tables import tick
from ranni_models.observations.tables import EncoderParams
from ranni_models.policies.policy import Policy

_WANDERING = {  # the probability of a key being down, if it was up and if it was down
    "move_forward": (0.2, 0.92),
    "move_back": (0.025, 0.8),
    "move_left": (0.05, 0.82),
    "move_right": (0.05, 0.82),
    "dodge": (0.06, 0),
    "attack": (0.1, 0),
    "use_item": (0.003, 0),
}
_IF_UP, _IF_DOWN = np.array([_WANDERING.get(key, (0, 0)) for key in KEYS], np.float32).T


def wandering_key_probs(keys: Array) -> Array:
    return jnp.where(keys, _IF_DOWN, _IF_UP)


def _wander(params: tuple, state: tuple, raw: RawObservation) -> tuple[tuple, Array]:
    return state, wandering_key_probs(raw.keys)


WANDERER = Policy(_wander, (), ())  # Holds each direction for a while, and mostly closes in.


@dataclass(frozen=True)
class _CuriousStep:
    step: Callable

    def __call__(self, params: tuple, state: tuple, raw: RawObservation) -> tuple[Any, Array]:
        own_params, encoder_params, doubtful = params
        own_state, key_probs = self.step(own_params, state[0], raw)
        clock = BOSS_CLOCK.update(encoder_params, state[1], raw)
        wanders = doubtful[clock.index, tick(clock.time_s, doubtful.shape[1])]
        return (own_state, clock), jnp.where(wanders, wandering_key_probs(raw.keys), key_probs)


def curious(policy: Policy, params: EncoderParams, doubtful: np.ndarray) -> Policy:
    """Follows the policy, but wanders wherever `doubtful`, as [move, tick], is set."""
    state = policy.initial_state, BOSS_CLOCK.initial
    return Policy(_CuriousStep(policy.step), (policy.params, params, doubtful), state)
