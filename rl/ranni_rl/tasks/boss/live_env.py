"""The running game as an environment for our PPO. Every step is recorded."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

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
    known_anim_ids,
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

    def reset(self) -> Observation:
        self._moves.report()
        self._encoder.reset()
        sample = self._recorder.reset(self._config.episode_steps, fresh=not self._run.REFILLS_HP)
        return self._encoder.see(sample, NO_KEYS)

    def release(self) -> None:
        self._recorder.let_go()
        self._moves.report()

    def step(
        self, action: np.ndarray, logits: np.ndarray, progress: float
    ) -> tuple[Observation, TimeStep]:
        keys, key_probs = map(self._run.actions.to_keys, (action, expit(logits.astype(float))))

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
        return self._encoder.see(sample, keys), outcome


@contextmanager
def open_live_learner(
    run: BossRun, connection: Connection, shapers: Sequence[Shaper]
) -> Iterator[AsyncPpo]:
    setup = training_setup(run, connection)
    dataset = connection.record or live_dataset(run, setup.boss)
    with closing(Game(setup, live_rules(run), run.actions.used)) as game:
        recorder = Recorder(
            game,
            dataset,
            run.config.task,
            push_to=setup.push_to,
            known_anim_ids=known_anim_ids(run),
        )
        with closing(recorder):
            learner = AsyncPpo(LiveBossEnvironment(run, recorder), run.network, run.config, shapers)
            if run.config.correct_timing:
                calibrate(game, run.twin)
            note(f"Every step is stored in '{dataset}'.")
            yield learner
