"""The one interface of scripts, clones, trained networks and users' functions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
import polars as pl
from jax import Array

from ranni_datasets.errors import RanniError
from ranni_models.nn.observation import Observation
from ranni_models.observations.actions import DODGE, KEYS, ActionSet
from ranni_models.observations.encoder import Encoder
from ranni_models.observations.raw import RawObservation, recorded_observations, run_along_episodes
from ranni_models.observations.tables import EncoderParams

PolicyFunction = Callable[[Observation], Mapping[str, Any]]  # to a probability for each key named


class Policy(NamedTuple):
    """`step(params, state, raw)` gives the next state, and a probability for each of `KEYS`.

    It is pure JAX on one episode, and hashable, so that equal policies compile once.
    """

    step: Callable[[Any, Any, RawObservation], tuple[Any, Array]]
    params: Any
    initial_state: Any

    @classmethod
    def from_function(
        cls, function: PolicyFunction, encoder: Encoder, params: EncoderParams, actions: ActionSet
    ) -> Self:
        """JAX traces the function, so it must use `jax.numpy`. A key that it omits stays up."""
        return cls(_FunctionStep(function, encoder, actions), params, encoder.initial_state)

    def with_flips(self, flip_probs: np.ndarray) -> Self:
        """The same policy, exploring: each key's choice is flipped with its probability."""
        return self._replace(step=_FlippingStep(self.step), params=(self.params, flip_probs))

    def dodge_probs(self, steps: pl.DataFrame) -> np.ndarray:
        """On each recorded row, given the recorded history and nothing after it."""
        key_probs = run_along_episodes(
            *self, recorded_observations(steps), steps["step"].to_numpy()
        )
        return key_probs[:, DODGE].astype(np.float64)


@dataclass(frozen=True)
class _FunctionStep:
    function: PolicyFunction
    encoder: Encoder
    actions: ActionSet

    def __call__(self, params: Any, state: Any, raw: RawObservation) -> tuple[Any, Array]:
        state, observation = self.encoder(params, state, raw)
        probs, chosen = self.function(observation), self.actions.chosen
        if others := sorted(set(probs) - set(chosen)):
            raise RanniError(f"The policy presses {others[0]!r}. Its keys are {', '.join(chosen)}.")
        action = jnp.stack([jnp.float32(probs.get(key, 0)).reshape(()) for key in chosen])
        return state, self.actions.to_keys(action)


@dataclass(frozen=True)
class _FlippingStep:
    step: Callable

    def __call__(self, params: Any, state: Any, raw: RawObservation) -> tuple[Any, Array]:
        state, key_probs = self.step(params[0], state, raw)
        return state, jnp.abs(key_probs - params[1])


def constant(key_probs: Mapping[str, float]) -> Policy:
    """Presses each key named with its probability, whatever is happening."""
    return Policy(_constant_step, np.array([key_probs.get(x, 0) for x in KEYS], np.float32), ())


def _constant_step(key_probs: Any, state: tuple, raw: RawObservation) -> tuple[tuple, Any]:
    return state, key_probs
