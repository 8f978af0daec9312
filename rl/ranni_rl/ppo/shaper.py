"""Reward shaping. A shaper reads a finished rollout, so it works whatever environment played it."""

from typing import Any, Protocol

from jax import Array

from ranni_rl.ppo.rollout import Rollout


class Shaper(Protocol):
    """Its state is part of the train state, and so is checkpointed."""

    @property
    def name(self) -> str: ...

    def init(self, num_envs: int) -> Any: ...

    def shape(self, state: Any, rollout: Rollout, iteration: Array) -> tuple[Any, Array]:
        """The next state, and what to add to each step's reward."""
        ...
