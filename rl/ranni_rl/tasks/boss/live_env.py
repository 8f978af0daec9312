"""The running game as an environment for our PPO. Every step is recorded."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import jax
import numpy as np
from scipy.special import expit

from ranni_datasets.ui.console import note
from ranni_ingest.siphon.game import Game, Sample
from ranni_ingest.siphon.recorder import Recorder
from ranni_models.nn.observation import Observation
from ranni_models.observations.actions import DODGE
from ranni_rl.live.adapter import NO_KEYS, OnlinePolicy, choice_of, events_of
from ranni_rl.live.calibration import calibrate
from ranni_rl.ppo.async_learner import AsyncPpo
from ranni_rl.ppo.environment import TimeStep
from ranni_rl.ppo.shaper import Shaper
from ranni_rl.runs.run import Connection
from ranni_rl.tasks.boss.live_boss import (
    MoveWatch,
    live_dataset,
    live_rules,
    training_setup,
)
from ranni_rl.tasks.boss.run import BossRun


class LiveBossEnvironment:
    event_names: tuple[str, ...] = ("hits", "presses", "exits", "blows", "deaths")

    def __init__(self, run: BossRun, recorder: Recorder) -> None:
        self._run, self._recorder, self._config = run, recorder, run.config
        self.example_observation = run.encoder.zeros(run.encoder_params)
        self._encoder = OnlinePolicy(
            run.encoder, run.encoder_params, run.encoder.initial_state, recorder.game.setup.profile
        )
        self._moves = MoveWatch(run, recorder)
        self.can_wait = recorder.game.link.clock.virtual  # A real boss would not.
        self._observation = example = self.example_observation
        self._own_reward = run.own_reward and jax.jit(run.own_reward)
        if self._own_reward:  # It compiles now, before play starts.
            step = TimeStep(0.0, False, False, dict.fromkeys(self.event_names, False))
            self._own_reward(example, run.actions.from_keys(NO_KEYS), example, step, 0.0)

    def calibrate(self) -> None:
        if self._config.correct_timing:
            calibrate(self._recorder.game, self._run.twin)

    def reset(self) -> Observation:
        self._moves.report()
        self._encoder.reset()
        sample = self._recorder.reset(self._config.episode_steps, fresh=not self._run.REFILLS_HP)
        self._observation = self._encoder.see(sample, NO_KEYS)
        return self._observation

    def release(self) -> None:
        self._recorder.let_go()
        self._moves.report()

    def step(
        self, action: np.ndarray, logits: np.ndarray | None, progress: float
    ) -> tuple[Observation, TimeStep]:
        to_keys = self._run.actions.to_keys
        keys = to_keys(action)
        key_probs = None if logits is None else to_keys(expit(logits.astype(float)))

        def reward(sample: Sample) -> float:
            events = events_of(sample, keys, self._recorder.game.sampler.latest)
            return float(self._config.reward(events, progress))

        sample = self._recorder.step(choice_of(keys, key_probs), reward)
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
        before, self._observation = self._observation, self._encoder.see(sample, keys)
        if self._own_reward:
            own = self._own_reward(before, action, self._observation, outcome, float(progress))
            outcome = outcome._replace(reward=float(own))
        return self._observation, outcome


@contextmanager
def open_live_learner(
    run: BossRun, connection: Connection, shapers: Sequence[Shaper]
) -> Iterator[AsyncPpo]:
    with open_live_environment(run, connection) as environment:
        learner = AsyncPpo(environment, run.network, run.config, shapers)
        environment.calibrate()
        yield learner


@contextmanager
def open_live_environment(run: BossRun, connection: Connection) -> Iterator[LiveBossEnvironment]:
    setup = training_setup(run, connection)
    dataset = connection.record or live_dataset(run, setup.boss)
    with closing(Game(setup, live_rules(run), run.actions.used)) as game:
        recorder = Recorder(
            game,
            dataset,
            run.config.task,
            push_to=setup.push_to,
            known_anim_ids=run.known_anim_ids,
        )
        with closing(recorder):
            note(f"Every step is stored in '{dataset}'.")
            yield LiveBossEnvironment(run, recorder)
