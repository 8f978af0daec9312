"""What PPO needs of an environment, simulated in JAX or running outside it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from jax import Array

from ranni_models.nn.observation import Observation


class TimeStep(NamedTuple):
    reward: Any
    terminated: Any  # nothing follows
    truncated: Any  # something would have followed, but time ran out
    events: Mapping[str, Any]  # logged as rates for each 1,000 steps


class Environment(Protocol):
    """Pure functions on one state, which PPO `vmap`s."""

    def reset(self, key: Array) -> Any: ...

    def observe(self, state: Any) -> Observation: ...

    def step(self, key: Array, state: Any, action: Array, progress: Array) -> tuple[Any, TimeStep]:
        """`progress` is the share of training done, for rewards that follow a schedule."""
        ...


class LiveEnvironment(Protocol):
    """One environment that runs in real time, stepped from Python on a thread of its own."""

    @property
    def example_observation(self) -> Observation: ...

    @property
    def event_names(self) -> Sequence[str]: ...

    @property
    def can_wait(self) -> bool:
        """Whether it may pause for an update that is running late."""
        ...

    def reset(self) -> Observation: ...

    def release(self) -> None:
        """No more steps are coming: let go of the controls."""
        ...

    def step(
        self, action: np.ndarray, logits: np.ndarray, progress: float
    ) -> tuple[Observation, TimeStep]:
        """`logits` are those that the action was drawn from."""
        ...
