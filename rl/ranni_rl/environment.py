"""What PPO needs of an environment: pure functions on one state, which it `vmap`s."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from jax import Array

from ranni_models.encoder import Observation


class Outcome(NamedTuple):
    reward: Array
    terminated: Array  # nothing follows
    truncated: Array  # something would have followed, but time ran out
    events: Mapping[str, Array]  # logged as rates for each 1,000 steps


class Environment(Protocol):
    """An action is `key_count` keys, each down or up."""

    @property
    def key_count(self) -> int: ...

    @property
    def token_count(self) -> int: ...

    def reset(self, key: Array) -> Any: ...

    def observe(self, state: Any) -> Observation: ...

    def step(
        self, key: Array, state: Any, keys_down: Array, progress: Array
    ) -> tuple[Any, Outcome]:
        """`progress` is the share of training done, for rewards that follow a schedule."""
        ...
