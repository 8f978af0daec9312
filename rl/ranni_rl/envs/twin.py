"""The twin as a Gymnasium environment, single or natively vectorised."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from jax import Array

from ranni_datasets.errors import RanniError
from ranni_models.nn.packing import select
from ranni_models.xla import KEEP_BARRIERS
from ranni_rl.envs.interface import Judgeable, refuse_options, to_numpy
from ranni_rl.envs.pure import EnvParams, EnvState, JaxEnv
from ranni_rl.tasks.boss.run import TwinLike


class _Batch(NamedTuple):
    key: Array  # a raw one, which packs like any array
    states: EnvState
    ended: Array


class _Packing:
    """A tree as one vector for each dtype, since each array that crosses a `jit` costs time."""

    def __init__(self, like: Any) -> None:
        self._leaves, self._structure = jax.tree.flatten(like)

    def pack(self, tree: Any) -> dict[str, Array]:
        parts = defaultdict(list)
        for leaf, like in zip(jax.tree.leaves(tree), self._leaves, strict=True):
            parts[like.dtype.name].append(leaf.astype(like.dtype).ravel())
        return {dtype: jnp.concatenate(leaves) for dtype, leaves in parts.items()}

    def unpack(self, vectors: dict[str, Array]) -> Any:
        leaves, used = [], Counter()
        for like in self._leaves:
            dtype = like.dtype.name
            leaves.append(vectors[dtype][used[dtype] : used[dtype] + like.size].reshape(like.shape))
            used[dtype] += like.size
        return self._structure.unflatten(leaves)


class _Stepper:
    """Environments side by side, with one call into JAX for each step of them all."""

    def __init__(self, env: JaxEnv, count: int) -> None:
        self._env, self._count = env, count
        self._batch: dict[str, Array] | None = None
        packing = _Packing(jax.eval_shape(self._started, np.zeros(2, np.uint32))[0])

        def reset(seed: Array) -> tuple:
            batch, observation = self._started(seed)
            return packing.pack(batch), observation

        def step(packed: dict[str, Array], keys: Array, progress: Array) -> tuple:
            batch, outputs = self._stepped(packing.unpack(packed), keys, progress)
            return packing.pack(batch), outputs

        self._reset, self._step = jax.jit(reset), jax.jit(step, compiler_options=KEEP_BARRIERS)

    def reset(self, rng: np.random.Generator) -> Any:
        self._batch, observation = self._reset(rng.integers(2**32, size=2, dtype=np.uint32))
        return to_numpy(observation)

    def step(self, keys: np.ndarray, progress: float) -> tuple:
        if self._batch is None:
            raise ResetNeeded("Call reset before step.")
        self._batch, outputs = self._step(self._batch, keys, float(progress))
        return to_numpy(outputs)

    def _starts(self, key: Array) -> EnvState:
        return jax.vmap(self._env.start)(jax.random.split(key, self._count))

    def _started(self, seed: Array) -> tuple[_Batch, Any]:
        key, start_key = jax.random.split(seed)
        batch = _Batch(key, self._starts(start_key), jnp.zeros(self._count, bool))
        return batch, jax.vmap(self._env.get_obs)(batch.states)

    def _stepped(self, batch: _Batch, keys: Array, progress: Array) -> tuple[_Batch, tuple]:
        """An environment that ended on the last step only resets on this one."""
        key, step_key, start_key = jax.random.split(batch.key, 3)
        params = EnvParams(self._env.default_params.max_steps_in_episode, progress)  # type: ignore
        states, *outcome = jax.vmap(self._env.advance, (0, 0, 0, None))(
            jax.random.split(step_key, self._count), batch.states, keys, params
        )
        states = jax.lax.cond(
            batch.ended.any(),
            lambda: jax.vmap(select)(batch.ended, self._starts(start_key), states),
            lambda: states,
        )
        outcome = jax.tree.map(lambda x: x * ~batch.ended, outcome)
        observation = jax.vmap(self._env.get_obs)(states)
        return _Batch(key, states, outcome[1] | outcome[2]), (observation, *outcome)


class TwinEnv(gymnasium.Env, Judgeable):
    """`settings` are the keys of `rl train` that describe the environment, such as rewards."""

    progress = 0.0  # Set it to the share of training done, to anneal the rewards.

    def __init__(
        self, task: str = "dodge", twin: TwinLike = None, *, flat: bool = True, **settings: Any
    ) -> None:
        env = _open(task, twin, flat, settings)
        self.interface, self._stepper = env.interface, _Stepper(env, 1)
        self.action_space = self.interface.action_space
        self.observation_space = self.interface.observation_space
        self._under_way = False

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        refuse_options(options)
        super().reset(seed=seed)
        self._under_way = True
        return jax.tree.map(lambda x: x[0], self._stepper.reset(self.np_random)), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        if not self._under_way:
            raise ResetNeeded("No episode is under way. Call reset.")
        keys = self.interface.keys_of(action, self.action_space)
        observation, *outcome = self._stepper.step(keys[None], self.progress)
        reward, terminated, truncated, info = jax.tree.map(np.ndarray.item, outcome)
        self._under_way = not (terminated or truncated)
        return jax.tree.map(lambda x: x[0], observation), reward, terminated, truncated, info


class TwinVectorEnv(VectorEnv, Judgeable):
    """What `gymnasium.make_vec` gives. It takes the arguments of `TwinEnv`."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
    progress = 0.0

    def __init__(
        self,
        num_envs: int = 1,
        task: str = "dodge",
        twin: TwinLike = None,
        *,
        flat: bool = True,
        **settings: Any,
    ) -> None:
        if num_envs < 1:
            raise RanniError(f"num_envs must be at least 1, not {num_envs}.")
        if "max_episode_steps" in settings:  # Gymnasium's name for it
            settings["episode_steps"] = settings.pop("max_episode_steps")
        env = _open(task, twin, flat, settings)
        self.num_envs, self.interface = num_envs, env.interface
        self._stepper = _Stepper(env, num_envs)
        self.single_action_space = self.interface.action_space
        self.single_observation_space = self.interface.observation_space
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)

    def reset(self, *, seed: Any = None, options: dict | None = None) -> tuple[Any, dict]:
        """The environments share one stream of random numbers, so a list of seeds acts as one."""
        refuse_options(options)
        if isinstance(seed, list | tuple):
            seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        super().reset(seed=seed)
        return self._stepper.reset(self.np_random), {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict]:
        keys = self.interface.keys_of(actions, self.action_space)
        observation, reward, terminated, truncated, info = self._stepper.step(keys, self.progress)
        info |= {f"_{name}": np.ones(self.num_envs, bool) for name in info}
        return observation, reward, terminated, truncated, info


def _open(task: str, twin: TwinLike, flat: bool, settings: dict[str, Any]) -> JaxEnv:
    if settings.pop("render_mode", None) is not None:
        # Stable-Baselines3 asks for a mode first, and tries again without one after a TypeError.
        raise TypeError("The twin draws nothing. `rl simulate` stores its play for the viewer.")
    return JaxEnv(task, twin, flat=flat, **settings)
