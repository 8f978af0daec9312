"""A user's reward function, over any environment against a boss."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ranni_datasets.errors import RanniError
from ranni_models.nn.observation import Observation
from ranni_rl.ppo.environment import TimeStep


class Transition(NamedTuple):
    """What a reward function is given: one step of one episode."""

    observation: Observation
    keys: Mapping[str, Any]  # whether each was down
    next_observation: Observation
    hit: Any
    events: Mapping[str, Any]  # those that training logs, such as `blows` and `deaths`
    terminated: Any
    reward: Any  # by the config's own terms
    progress: Any  # the share of training done


@dataclass(frozen=True)
class OwnReward:
    function: Callable[[Transition], Any]
    keys: tuple[str, ...]

    def __call__(
        self, before: Observation, action: Any, after: Observation, step: TimeStep, progress: Any
    ) -> Array:
        keys = dict(zip(self.keys, action, strict=True))
        outcome = step.events["hits"], step.events, step.terminated, step.reward
        reward = self.function(Transition(before, keys, after, *outcome, progress))
        if reward is None or jnp.size(reward) != 1:
            raise RanniError("The reward function must return one number.")
        return jnp.asarray(reward, jnp.float32).reshape(())


@dataclass(frozen=True)
class Rewarded:
    inner: Any
    reward: OwnReward

    def with_config(self, config: Any) -> Rewarded:
        return Rewarded(self.inner.with_config(config), self.reward)

    def reset(self, key: Array) -> Any:
        return self.inner.reset(key)

    def observe(self, state: Any) -> Observation:
        return self.inner.observe(state)

    def step(self, key: Array, state: Any, action: Array, progress: Array) -> tuple[Any, TimeStep]:
        following, step = self.inner.step(key, state, action, progress)
        reward = self.reward(self.observe(state), action, self.observe(following), step, progress)
        return following, step._replace(reward=reward)
