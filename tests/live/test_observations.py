"""One play gives a policy the same observations in the live game and recorded."""

from contextlib import closing

import jax
import numpy as np
import pytest

from ranni_datasets.selection import all_episodes
from ranni_ingest import Setup
from ranni_ingest.siphon.game import Game
from ranni_ingest.siphon.recorder import Recorder
from ranni_models.observations.raw import RAW_COLUMNS
from ranni_rl import Run, StandIn, TrainConfig
from ranni_rl.live.adapter import task_actions, task_rules
from ranni_rl.runs.run import TWIN, RunCard
from ranni_rl.tasks.boss.live_env import LiveBossEnvironment

STEPS = 300
KEY_PROBS = {"dodge": [0.12], "fight": [0.9, 0.1, 0.1, 0.1, 0.05, 0.1]}


def play_at_random(run, game):
    """What the live game showed, and the recording."""
    task, draws = run.card.config.task, np.random.default_rng(0)
    live = Game(Setup.load(game.host), task_rules(run.card.config), task_actions(task))
    with closing(recorder := Recorder(live, "d", task)):
        env = LiveBossEnvironment(run, recorder)
        observation, seen, over = env.reset(), [], False
        while not over:
            seen.append(observation)
            keys = draws.random(len(KEY_PROBS[task])) < KEY_PROBS[task]
            observation, outcome = env.step(keys, np.zeros(len(keys)), 0)
            over = outcome.terminated or outcome.truncated
    stacked = jax.tree.map(lambda *rows: np.stack(rows), *seen)
    (steps,) = all_episodes(recorder.close().revision).step_batches(RAW_COLUMNS)
    return stacked, steps


@pytest.mark.parametrize("task", ["dodge", "fight"])
def test_the_live_game_and_its_recording_agree(task, shipped_twin, workspace):
    shipped_twin.save(workspace / "run" / TWIN)
    config = TrainConfig(task=task, episode_steps=STEPS)
    run = Run(workspace / "run", RunCard(provenance=shipped_twin.card.provenance, config=config))
    with StandIn(clock="virtual") as game:
        live, steps = play_at_random(run, game)
    assert (steps["damage_taken"] > 0).sum() >= 3 and steps["dodge"].sum() >= 5
    assert task == "dodge" or steps["boss_hp_frac"].min() < 1 > steps["hero_stamina_frac"].min()
    recorded = (
        encode_recordings(run.encoder_params.vocabulary, steps)
        if task == "dodge"
        else encode_scenes(run.encoder_params, steps)
    )
    np.testing.assert_array_equal(recorded.tokens, live.tokens)
    np.testing.assert_allclose(recorded.features, live.features, atol=1e-4)
