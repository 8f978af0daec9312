"""Recordings of the wanderer in the stand-in, from which a spatial twin can be fitted."""

from contextlib import closing

import jax
import numpy as np

from ranni_ingest.siphon.game import Game
from ranni_ingest.siphon.recorder import Recorder
from ranni_models.observations.actions import KEYS
from ranni_models.policies.explorers import wandering_key_probs
from ranni_rl import StandIn
from ranni_rl.campaign.playing import PRACTICE
from ranni_rl.live.adapter import NO_KEYS, choice_of

KEY_PROBS = jax.jit(wandering_key_probs)


def wander(workspace, dataset, episodes, steps, see=lambda sample, keys: None, seed=0):
    rng = np.random.default_rng(0)
    with StandIn(clock="virtual", character="vagabond", seed=seed, workspace=workspace) as game:
        recorder = Recorder(Game(game.setup(), PRACTICE, KEYS), dataset, "spatial")
        with closing(recorder):
            for _ in range(episodes):
                sample, keys = recorder.reset(steps, fresh=True), NO_KEYS
                while sample.outcome is None:
                    see(sample, keys)
                    keys = rng.random(len(KEYS)) < np.asarray(KEY_PROBS(keys))
                    sample = recorder.step(choice_of(keys))
        return recorder.close().revision
