"""PPO on one live environment. An actor thread goes on while the last rollout is learned from.

So a rollout is collected with params that are one update old. Their log-probabilities are the ones
stored, so PPO's ratio accounts for that. If the environment can wait, new params take over only
between rollouts, so that a seed gives the same run however busy the machine is.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from queue import Queue
from typing import Any

import jax
import numpy as np

from ranni_models.nn.observation import Observation
from ranni_rl.ppo.config import PpoConfig
from ranni_rl.ppo.environment import LiveEnvironment, TimeStep
from ranni_rl.ppo.learner import Ppo, TrainState
from ranni_rl.ppo.network import Network
from ranni_rl.ppo.rollout import Rollout
from ranni_rl.ppo.shaper import Shaper

STOP_PATIENCE_S = 3  # for the step under way; a reset is not waited for


@dataclass(frozen=True)
class _ShapesOnly:
    """Stands in for the live environment where PPO needs only its shapes."""

    observation: Observation

    def reset(self, key: Any) -> Any:
        return np.int32(0)

    def observe(self, state: Any) -> Observation:
        return self.observation

    def step(self, key: Any, state: Any, action: Any, progress: Any) -> tuple[Any, TimeStep]:
        raise TypeError("A live environment is not stepped inside JAX.")


class AsyncPpo(Ppo):
    def __init__(
        self,
        env: LiveEnvironment,
        network: Network,
        config: PpoConfig,
        shapers: Sequence[Shaper] = (),
    ) -> None:
        super().__init__(_ShapesOnly(env.example_observation), network, config, shapers)
        self._live_env, self._stop = env, threading.Event()
        self._rollouts: Queue[tuple[Rollout, Any] | BaseException] = Queue()
        self._updated = threading.Semaphore(0)  # released whenever there are new params
        self._actor: threading.Thread | None = None
        self._device = jax.devices()[-1]  # so that acting does not queue behind an update
        self._act = jax.jit(self._sample_action)

    def iterate(self, state: TrainState) -> tuple[TrainState, dict[str, float]]:
        if self._actor is None:
            self._publish(state)
            self._params = self._newest
            self._compile(state)
            done = int(state.iteration[0])
            self._actor = threading.Thread(target=self._play, args=[done], daemon=True)
            self._actor.start()
        if isinstance(played := self._rollouts.get(), BaseException):
            raise played
        state, metrics = self.update(state, *played)
        self._publish(state)
        return state, metrics

    def close(self) -> None:
        self._stop.set()
        self._updated.release()
        if self._actor is not None:
            self._actor.join(STOP_PATIENCE_S)

    def _publish(self, state: TrainState) -> None:
        self._newest = jax.device_put(self.params(state), self._device)
        if not self._live_env.can_wait:
            self._params = self._newest
        self._updated.release()

    def _sample_action(
        self, params: Any, observation: Observation, carry: Any, first: Any, step: Any
    ) -> Any:
        logits, value, carry = self.network.step_one(params, observation, carry, first)
        key = jax.random.fold_in(jax.random.key(self.config.seed), step)
        action = self.network.distribution.sample(jax.random.uniform(key, logits.shape), logits)
        return (logits, action, self.network.distribution.log_prob(logits, action), value), carry

    def _decide(self, observation: Observation, carry: Any, first: bool, step: int) -> Any:
        inputs = observation, carry, np.bool_(first), np.int32(step)
        return jax.tree.map(np.asarray, self._act(self._params, *inputs))

    def _compile(self, state: TrainState) -> None:
        """Compile before play starts, which compiling would stall."""
        observation = self._live_env.example_observation
        carry = jax.device_get(self.network.initial_carry(1))
        (_, *chosen), _ = self._decide(observation, carry, True, 0)
        row = self._row(observation, chosen, self._empty_timestep(), (True, True), carry)
        rollout = _stack([row] * self.config.num_steps)
        state, _ = self.update(state, rollout, rollout.value[0])
        self.update(state, rollout, rollout.value[0])  # Its sharding differs from a restored one's.

    def _play(self, done: int) -> None:
        try:
            with ExitStack() as playing:
                playing.callback(self._live_env.release)
                rows = self._rows(done * self.config.num_steps)
                rollout = [next(rows)]
                for iteration in range(done + 1, self.config.iterations + 1):
                    # The row after the last gives the value to bootstrap from, and opens the next.
                    rollout = [rollout[-1], *(next(rows) for _ in range(self.config.num_steps))]
                    if iteration == self.config.iterations:
                        playing.close()  # now, so that a failure to release is still raised
                    elif self._live_env.can_wait:
                        self._updated.acquire()
                        self._params = self._newest
                    self._rollouts.put((_stack(rollout[:-1]), rollout[-1].value[None]))
        except BaseException as error:
            self._rollouts.put(error)

    def _rows(self, step: int) -> Iterator[Rollout]:
        """As in `rollout.collect`, the row after an episode's last holds its final observation."""
        observation, carry = self._live_env.reset(), jax.device_get(self.network.initial_carry(1))
        valid = first = True
        while not self._stop.is_set():
            (logits, *chosen), next_carry = self._decide(observation, carry, first, step)
            progress = step / (self.config.iterations * self.config.num_steps)
            following, timestep = (
                self._live_env.step(chosen[0], logits, progress)
                if valid
                else (self._live_env.reset(), self._empty_timestep())
            )
            yield self._row(observation, chosen, timestep, (valid, first), carry)
            observation, carry, step = following, next_carry, step + 1
            valid, first = not (timestep.terminated or timestep.truncated), not valid
        raise InterruptedError

    def _empty_timestep(self) -> TimeStep:
        return TimeStep(0, False, False, dict.fromkeys(self._live_env.event_names, 0))

    @staticmethod
    def _row(
        observation: Observation,
        chosen: list,
        timestep: TimeStep,
        flags: tuple[bool, bool],
        carry: Any,
    ) -> Rollout:
        events = {**timestep.events, "episodes": timestep.terminated or timestep.truncated}
        row: Any = (
            observation,
            *chosen,
            np.float32(timestep.reward),
            *map(np.bool_, (timestep.terminated, *flags)),
            {name: np.float32(value) for name, value in events.items()},
            jax.tree.map(lambda batch: batch[0], carry),
        )
        return Rollout(*row)


def _stack(rows: list[Rollout]) -> Rollout:
    return jax.tree.map(lambda *column: np.stack(column)[:, None], *rows)
