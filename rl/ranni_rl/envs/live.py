"""The running game, with the same spaces and rewards as the twin's environments."""

import atexit
from contextlib import ExitStack
from typing import Any

import gymnasium
import jax

from ranni_ingest.siphon.settings import Setup
from ranni_rl.envs.interface import Interface, Judgeable, info_of, refuse_options, to_numpy
from ranni_rl.runs.run import Connection
from ranni_rl.tasks.boss.live_env import open_live_environment
from ranni_rl.tasks.boss.run import TwinLike


class LiveEnv(gymnasium.Env, Judgeable):
    """Each `step` waits for the game's next tick, and is stored in `dataset`.

    `twin` gives the list of moves and their timing, so name the one that the policy learned in.
    """

    progress = 0.0

    def __init__(
        self,
        task: str = "dodge",
        twin: TwinLike = None,
        *,
        host: str | Setup | None = None,
        dataset: str | None = None,
        flat: bool = True,
        **settings: Any,
    ) -> None:
        self.interface = Interface.open(task, twin, flat, settings, live=True)
        self.action_space = self.interface.action_space
        self.observation_space = self.interface.observation_space
        run, self._present = self.interface.run, jax.jit(self.interface.present)
        self._present(run.encoder.zeros(run.encoder_params))  # compiled before the clock starts
        where = {"setup": host} if isinstance(host, Setup) else {"host": host}
        self._stack, self._under_way = ExitStack(), False
        self._game = self._stack.enter_context(
            open_live_environment(run, Connection(record=dataset, **where))  # type: ignore
        )
        atexit.register(self.close)
        self._game.calibrate()

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        refuse_options(options)
        super().reset(seed=seed)
        observation, self._under_way = self._game.reset(), True
        return self._presented(observation), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        if not self._under_way:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset.")
        keys = self.interface.keys_of(action, self.action_space)
        observation, (reward, terminated, truncated, events) = self._game.step(
            keys, None, self.progress
        )
        self._under_way = not (terminated or truncated)
        return self._presented(observation), reward, terminated, truncated, info_of(events)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._stack.close()

    def _presented(self, observation: Any) -> Any:
        return jax.tree.map(lambda x: x[()], to_numpy(self._present(observation)))
