"""The twin as pure JAX functions, with the interface of gymnax 1."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ranni_datasets.errors import import_extra
from ranni_models.nn.packing import select
from ranni_rl.envs.interface import Interface, Judgeable, info_of
from ranni_rl.tasks.boss.run import TwinLike


@struct.dataclass
class EnvState:
    inner: Any
    time: Array


@struct.dataclass
class EnvParams:
    max_steps_in_episode: int
    progress: float = 0.0  # the share of training done, which anneals the rewards


class JaxEnv(Judgeable):
    """One episode's functions, to `jit`, `vmap` and `scan`. Bit i of an action holds key i down.

    It imports no gymnax, whose latest release needs an older JAX than ours.
    """

    def __init__(
        self, task: str = "dodge", twin: TwinLike = None, *, flat: bool = True, **settings: Any
    ) -> None:
        self.interface = Interface.open(task, twin, flat, settings)
        self._environment = self.interface.run.environment()
        self.default_params = EnvParams(self.interface.run.config.episode_steps)
        self.num_actions = 2 ** len(self.interface.keys)

    @partial(jax.jit, static_argnums=0)
    def reset(self, key: Array, params: EnvParams | None = None) -> tuple[Any, EnvState]:
        state = self.start(key)
        return self.get_obs(state), state

    @partial(jax.jit, static_argnums=0)
    def step(
        self, key: Array, state: EnvState, action: Any, params: EnvParams | None = None
    ) -> tuple[Any, EnvState, Array, Array, Array, dict[str, Any]]:
        """At an episode's end it resets, and `info["final_observation"]` is that episode's last."""
        step_key, reset_key = jax.random.split(key)
        state, reward, terminated, truncated, info = self.advance(
            step_key, state, self.keys_of(action), params or self.default_params
        )
        info |= {"terminated": terminated, "truncated": truncated}
        info["final_observation"] = self.get_obs(state)
        state = select(terminated | truncated, self.start(reset_key), state)
        return self.get_obs(state), state, reward, terminated, truncated, info

    def start(self, key: Array) -> EnvState:
        return EnvState(self._environment.reset(key), jnp.int32(0))

    def get_obs(self, state: EnvState) -> Any:
        return self.interface.present(self._environment.observe(state.inner))

    def keys_of(self, action: Any) -> Array:
        return jnp.int32(action) >> jnp.arange(len(self.interface.keys)) & 1 > 0

    def advance(
        self, key: Array, state: EnvState, keys: Array, params: EnvParams
    ) -> tuple[EnvState, Array, Array, Array, dict[str, Any]]:
        """One step with no reset: the state, reward, terminated, truncated and info."""
        inner, step = self._environment.step(key, state.inner, keys, jnp.float32(params.progress))
        state = EnvState(inner, state.time + 1)
        truncated = state.time >= params.max_steps_in_episode
        return state, jnp.float32(step.reward), step.terminated, truncated, info_of(step.events)

    def to_gymnax(self) -> Any:
        """The same, as an `Environment` of whichever gymnax is installed, with its spaces."""
        base = import_extra("gymnax.environments.environment", "bench").Environment
        spaces, env = import_extra("gymnax.environments.spaces", "bench"), self

        def converted(space: Any) -> Any:
            if hasattr(space, "spaces"):
                return spaces.Dict({name: converted(x) for name, x in space.items()})
            if hasattr(space, "n"):
                return spaces.Discrete(int(space.n))
            return spaces.Box(space.low, space.high, space.shape)

        class GymnaxTwin(base):
            default_params, num_actions = env.default_params, env.num_actions

            def reset_env(self, key: Array, params: EnvParams) -> tuple:
                return env.reset(key)

            def step_env(self, key: Array, state: EnvState, action: Any, params: Any) -> tuple:
                state, reward, ended, truncated, info = env.advance(
                    key, state, env.keys_of(action), params
                )
                if not hasattr(base, "is_truncated"):  # gymnax 0 has one flag for both.
                    ended |= truncated
                return env.get_obs(state), state, reward, ended, info

            def get_obs(self, state: EnvState, params: Any = None, key: Any = None) -> Any:
                return env.get_obs(state)

            def action_space(self, params: Any = None) -> Any:
                return spaces.Discrete(env.num_actions)

            def observation_space(self, params: Any = None) -> Any:
                return converted(env.interface.observation_space)

        return GymnaxTwin()
