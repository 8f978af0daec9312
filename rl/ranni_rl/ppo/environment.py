"""What PPO needs of an environment: a simulated one in JAX, or a running game."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from jax import Array

from ranni_models.observations.encoder import Observation
from ranni_rl.ppo.distributions import Distribution


class TimeStep(NamedTuple):
    reward: Any
    terminated: Any  # nothing follows
    truncated: Any  # something would have followed, but time ran out
    events: Mapping[str, Any]  # logged as rates for each 1,000 steps


class Spaces(Protocol):
    @property
    def head(self) -> Distribution: ...

    @property
    def token_count(self) -> int: ...


class Environment(Spaces, Protocol):
    """Pure functions on one state, which PPO `vmap`s."""

    def reset(self, key: Array) -> Any: ...

    def observe(self, state: Any) -> Observation: ...

    def step(self, key: Array, state: Any, action: Array, progress: Array) -> tuple[Any, TimeStep]:
        """`progress` is the share of training done, for rewards that follow a schedule."""
        ...


class LiveEnvironment(Spaces, Protocol):
    """One game, stepped from Python on a thread of its own."""

    @property
    def blank_observation(self) -> Observation: ...

    @property
    def event_names(self) -> Sequence[str]: ...

    @property
    def can_wait(self) -> bool:
        """Whether play may pause for an update that is running late."""
        ...

    def reset(self) -> Observation: ...

    def rest(self) -> None:
        """No more steps are coming: let go of the keys."""
        ...

    def step(
        self, action: np.ndarray, logits: np.ndarray, progress: float
    ) -> tuple[Observation, TimeStep]:
        """`logits` are those that the action was drawn from."""
        ...
