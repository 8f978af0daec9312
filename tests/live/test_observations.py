"""One play gives a policy the same observations in the live game, or the twin, and recorded."""

from contextlib import closing

import jax
import numpy as np
import pytest
from bouts import DRILL, episodes_of, played

from ranni_datasets import add_episodes
from ranni_datasets.selection import all_episodes
from ranni_ingest.siphon.game import Game
from ranni_ingest.siphon.recorder import Recorder
from ranni_models.observations.raw import RAW_COLUMNS, recorded_observations
from ranni_rl import StandIn
from ranni_rl.tasks.boss.live_boss import live_rules
from ranni_rl.tasks.boss.live_env import LiveBossEnvironment

STEPS = 300
KEY_PROBS = {"dodge": [0.12], "fight": [0.9, 0.1, 0.1, 0.1, 0.05, 0.1]}


def play_at_random(run, game):
    """What the live game showed, and the recording."""
    task, draws = run.card.config.task, np.random.default_rng(0)
    live = Game(game.setup(), live_rules(run), run.actions.used)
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
def test_the_live_game_and_its_recording_agree(task, untrained_run):
    run = untrained_run(task=task, episode_steps=STEPS)
    with StandIn(clock="virtual") as game:
        live, steps = play_at_random(run, game)
    assert (steps["damage_taken"] > 0).sum() >= 3 and steps["dodge"].sum() >= 5
    assert task == "dodge" or steps["boss_hp_frac"].min() < 1 > steps["hero_stamina_frac"].min()
    recorded = run.encoder.encode_recordings(run.encoder_params, steps)
    jax.tree.map(lambda *pair: np.testing.assert_allclose(*pair, atol=1e-4), recorded, live)


def test_the_twin_and_its_recording_agree(shipped_twin):
    trace = played(shipped_twin, DRILL, 1, STEPS)
    revision = add_episodes("d", episodes_of(trace), message="")
    (steps,) = all_episodes(revision).step_batches(RAW_COLUMNS)
    recorded = recorded_observations(steps)
    assert recorded.was_hit.any()
    for name in ("boss_anim_id", "hero_anim_id", "dist_to_boss", "keys", "was_hit", "boss_x"):
        np.testing.assert_array_equal(getattr(recorded, name), getattr(trace.raw, name)[0])
