"""The running game as an environment for our PPO. Every step is recorded."""

import numpy as np
from scipy.special import expit

from ranni_ingest.siphon.game import Sample
from ranni_ingest.siphon.recorder import Recorder
from ranni_models.observations.encoder import Observation
from ranni_models.observations.groups import DODGE, FORWARD, KEYS, blank_scene_memory, observe_scene
from ranni_rl.live.adapter import OnlinePolicy, choice_of, events_of
from ranni_rl.ppo.environment import TimeStep
from ranni_rl.runs.run import Run
from ranni_rl.tasks.boss.live_boss import MoveWatch
from ranni_rl.tasks.boss.policy import TASK_KEYS


class LiveBossEnvironment:
    can_wait = False  # The boss would not.
    event_names: tuple[str, ...] = ("hits", "presses", "exits", "blows", "deaths")

    def __init__(self, run: Run, recorder: Recorder) -> None:
        self._run, self._recorder, self._config = run, recorder, run.card.config
        self.head, self.token_count = run.network.head, run.network.token_count
        self.blank_observation = run.blank_observation
        self._follower = OnlinePolicy(observe_scene, run.encoder_params, blank_scene_memory())
        self._follower.compile()
        self._moves = MoveWatch(run, recorder)

    def reset(self) -> Observation:
        self._moves.report()
        self._follower.restart()
        sample = self._recorder.reset(
            self._config.episode_steps, fresh=self._config.task == "fight"
        )
        return self._run.seen(self._follower.see(sample, np.zeros(len(KEYS), bool)))

    def rest(self) -> None:
        self._recorder.let_go()
        self._moves.report()

    def step(
        self, action: np.ndarray, logits: np.ndarray, progress: float
    ) -> tuple[Observation, TimeStep]:
        chances, chosen = np.eye(len(KEYS))[FORWARD], TASK_KEYS[self._config.task]
        keys = chances > 0
        keys[chosen], chances[chosen] = action, expit(logits)

        def reward(sample: Sample) -> float:
            events = events_of(sample, keys, self._recorder.game.sampler.latest)
            return float(self._config.reward(events, progress))

        sample = self._recorder.step(choice_of(keys, chances), reward)
        terminated = sample.outcome in ("won", "died")
        happened = (
            sample.damage_taken,
            keys[DODGE],
            sample.teleported,
            sample.damage_dealt,
            sample.outcome == "died",
        )
        events = dict(zip(self.event_names, map(bool, happened), strict=True))
        outcome = TimeStep(
            reward(sample), terminated, bool(sample.outcome) and not terminated, events
        )
        return self._run.seen(self._follower.see(sample, keys)), outcome
