"""PPO on one running game. Play goes on, on its own thread, while the last rollout is learned from.

So a rollout is played with weights that are one update old. Their log-probabilities are the ones
stored, so PPO's ratio accounts for that. In a game that can wait, new weights take over only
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

from ranni_models.observations.encoder import Observation
from ranni_rl.ppo.distributions import Distribution
from ranni_rl.ppo.environment import LiveEnvironment, TimeStep
from ranni_rl.ppo.learner import Ppo, TrainState
from ranni_rl.ppo.rollout import Rollout
from ranni_rl.runs.config import PpoConfig
from ranni_rl.tasks.boss.shapers import Shaper

STOP_PATIENCE_S = 3  # for the step under way; a reset is not waited for


@dataclass(frozen=True)
class _Still:
    """Gives PPO its shapes."""

    head: Distribution
    token_count: int
    observation: Observation

    def reset(self, key: Any) -> Any:
        return np.int32(0)

    def observe(self, state: Any) -> Observation:
        return self.observation

    def step(self, key: Any, state: Any, action: Any, progress: Any) -> tuple[Any, TimeStep]:
        raise TypeError("A live game is not stepped inside JAX.")


class AsyncPpo(Ppo):
    def __init__(
        self, env: LiveEnvironment, config: PpoConfig, shapers: Sequence[Shaper] = ()
    ) -> None:
        super().__init__(_Still(env.head, env.token_count, env.blank_observation), config, shapers)
        self._game, self._stop = env, threading.Event()
        self._played: Queue[tuple[Rollout, Any] | BaseException] = Queue()
        self._updated = threading.Semaphore(0)  # released whenever there are new weights
        self._player: threading.Thread | None = None
        self._device = jax.devices()[-1]  # so that acting does not queue behind an update
        self._act = jax.jit(self._choose)

    def iterate(self, learner: TrainState) -> tuple[TrainState, dict[str, float]]:
        if self._player is None:
            self._publish(learner)
            self._weights = self._newest
            self._compile(learner)
            done = int(learner.iteration[0])
            self._player = threading.Thread(target=self._play, args=[done], daemon=True)
            self._player.start()
        if isinstance(played := self._played.get(), BaseException):
            raise played
        learner, metrics = self.update(learner, *played)
        self._publish(learner)
        return learner, metrics

    def close(self) -> None:
        self._stop.set()
        self._updated.release()
        if self._player is not None:
            self._player.join(STOP_PATIENCE_S)

    def _publish(self, learner: TrainState) -> None:
        self._newest = jax.device_put(self.weights(learner), self._device)
        if not self._game.can_wait:
            self._weights = self._newest
        self._updated.release()

    def _choose(
        self, weights: Any, observation: Observation, carry: Any, first: Any, step: Any
    ) -> Any:
        lanes = jax.tree.map(lambda x: x[None], (observation, first))
        logits, value, carry = self.network.step(weights, lanes[0], carry, lanes[1])
        key = jax.random.fold_in(jax.random.key(self.config.seed), step)
        action = self.env.head.sample(jax.random.uniform(key, logits[0].shape), logits[0])
        return (logits[0], action, self.env.head.log_prob(logits[0], action), value[0]), carry

    def _decide(self, observation: Observation, carry: Any, first: bool, step: int) -> Any:
        inputs = observation, carry, np.bool_(first), np.int32(step)
        return jax.tree.map(np.asarray, self._act(self._weights, *inputs))

    def _compile(self, learner: TrainState) -> None:
        """Before play starts, as compiling would take the cores from it."""
        observation, carry = (
            self._game.blank_observation,
            jax.device_get(self.network.initial_carry(1)),
        )
        (_, *chosen), _ = self._decide(observation, carry, True, 0)
        row = self._row(observation, chosen, self._nothing(), (True, True), carry)
        rollout = _stack([row] * self.config.num_steps)
        learner, _ = self.update(learner, rollout, rollout.value[0])
        self.update(learner, rollout, rollout.value[0])  # A restored learner is laid out otherwise.

    def _play(self, done: int) -> None:
        try:
            with ExitStack() as playing:
                playing.callback(self._game.rest)
                rows = self._rows(done * self.config.num_steps)
                rollout = [next(rows)]
                for iteration in range(done + 1, self.config.iterations + 1):
                    # The row after the last gives the value to bootstrap from, and opens the next.
                    rollout = [rollout[-1], *(next(rows) for _ in range(self.config.num_steps))]
                    if iteration == self.config.iterations:
                        playing.close()  # now, so that a failure to rest is still heard
                    elif self._game.can_wait:
                        self._updated.acquire()
                        self._weights = self._newest
                    self._played.put((_stack(rollout[:-1]), rollout[-1].value[None]))
        except BaseException as error:
            self._played.put(error)

    def _rows(self, step: int) -> Iterator[Rollout]:
        """As in `rollout.collect`, the row after an episode's last holds its final observation."""
        observation, carry = self._game.reset(), jax.device_get(self.network.initial_carry(1))
        live = first = True
        while not self._stop.is_set():
            (logits, *chosen), next_carry = self._decide(observation, carry, first, step)
            progress = step / (self.config.iterations * self.config.num_steps)
            following, outcome = (
                self._game.step(chosen[0], logits, progress)
                if live
                else (self._game.reset(), self._nothing())
            )
            yield self._row(observation, chosen, outcome, (live, first), carry)
            observation, carry, step = following, next_carry, step + 1
            live, first = not (outcome.terminated or outcome.truncated), not live
        raise InterruptedError

    def _nothing(self) -> TimeStep:
        return TimeStep(0, False, False, dict.fromkeys(self._game.event_names, 0))

    @staticmethod
    def _row(
        observation: Observation,
        chosen: list,
        outcome: TimeStep,
        flags: tuple[bool, bool],
        carry: Any,
    ) -> Rollout:
        events = {**outcome.events, "episodes": outcome.terminated or outcome.truncated}
        row: Any = (
            observation,
            *chosen,
            np.float32(outcome.reward),
            *map(np.bool_, (outcome.terminated, *flags)),
            {name: np.float32(value) for name, value in events.items()},
            jax.tree.map(lambda lanes: lanes[0], carry),
        )
        return Rollout(*row)


def _stack(rows: list[Rollout]) -> Rollout:
    return jax.tree.map(lambda *column: np.stack(column)[:, None], *rows)
