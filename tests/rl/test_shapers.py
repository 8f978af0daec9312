import json
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import refused, run

from ranni_features import dodge_windows
from ranni_models import Rudder, WorldModel
from ranni_rl.ppo.rollout import collect, init_actors
from ranni_rl.tasks.boss.shapers import RudderShaper, WindowShaper, WorldShaper
from ranni_rl.tasks.dodge.environment import DodgeEnvironment

ENVIRONMENTS = 32


@pytest.fixture(scope="module")
def dodging(untrained_run):
    return untrained_run(episode_steps=2048, late_release_prob=0, gamma=1)


@pytest.fixture(scope="module")
def windows(simulated):
    return dodge_windows(simulated)


@pytest.fixture(scope="module")
def rollouts(dodging, windows):
    """Good timing, and the ways of cheating, at the lowest price that a press ever has."""
    env, vocabulary = DodgeEnvironment(dodging), dodging.encoder_params.tables
    best = np.zeros(vocabulary.token_count, bool)
    cued = windows.table.filter(windows.table["press_best_step"] >= 0)
    moves = vocabulary.move_of(cued["boss_anim_id"].to_numpy())
    best[vocabulary.first_token[moves] + cued["press_best_step"].to_numpy()] = True
    around = np.convolve(best, np.ones(5), "same") > 0

    @jax.jit
    def play(cues, quiet_steps):
        def step(weights, observation, carry, first):
            rested = ~((observation["dodge_history"] > 0) & (jnp.arange(12) < quiet_steps)).any(-1)
            logits = jnp.where(cues[observation["boss_move"]] & rested, 50.0, -50.0)
            return logits[:, None], jnp.zeros(ENVIRONMENTS), carry

        key, script = (
            jax.random.key(0),
            SimpleNamespace(
                step=step, initial_carry=lambda _: (), distribution=dodging.network.distribution
            ),
        )
        players = init_actors(env, script, key, ENVIRONMENTS)
        return collect(env, script, None, players, key, 512, jnp.float32(1))[1]

    always = np.ones_like(best)
    cheats = {
        "hold": (always, 0),
        "hold over windows": (around, 0),
        "spam in windows": (around, 1),
        "never": (~always, 0),
    }
    cheats |= {f"every {quiet + 1}": (always, quiet) for quiet in (1, 3, 5, 6)}
    return play(best, 3), {name: play(*script) for name, script in cheats.items()}


@pytest.fixture(scope="module")
def shapers(dodging, windows, world_folder, rudder_folder):
    return {
        "window": WindowShaper(windows, dodging),
        "world": WorldShaper(WorldModel.load(world_folder), dodging),
        "rudder": RudderShaper(Rudder.load(rudder_folder), dodging),
    }


@pytest.mark.parametrize("name", ["window", "world", "rudder"])
def test_holding_or_spamming_never_out_earns_good_timing(shapers, rollouts, name):
    shape = jax.jit(
        lambda rollout: shapers[name].shape(shapers[name].init(ENVIRONMENTS), rollout, 0)[1]
    )
    good, cheats = rollouts
    for cheat, rollout in cheats.items():
        assert (rollout.reward + shape(rollout)).sum() < (good.reward + shape(good)).sum(), cheat
    if name == "window":
        assert shape(good).sum() > 100
        assert all(shape(cheats[x]).sum() <= 0.01 * shape(good).sum() for x in ("hold", "every 2"))
    if name == "rudder":  # A potential adds nothing overall, but for each rollout's last step.
        assert abs(shape(good).sum()) < ENVIRONMENTS < 0.1 * jnp.abs(shape(good)).sum()


@pytest.mark.slow
def test_all_three_train_together_and_scores_stay_unshaped(
    simulated, world_folder, rudder_folder, monkeypatch, tmp_path
):
    monkeypatch.chdir(simulated.store.workspace)
    settings = {
        "dodge_window_reward": 2,
        "world_model": str(world_folder),
        "rudder_model": str(rudder_folder),
    }
    settings |= {
        "rudder_update_freq": 2,
        "num_envs": 64,
        "total_timesteps": 100_000,
        "final_dodge_penalty": None,
    }
    Path(tmp_path / "c.yaml").write_text(json.dumps(settings | {"test_fold": 1}))
    folder = tmp_path / "run"
    last = run(f"rl train --dataset sim --config {tmp_path}/c.yaml --out {folder} --json")
    assert last["window_shaping_per_1000"] > 10
    assert last["world_shaping_per_1000"] != 0 != last["rudder_shaping_per_1000"]
    unshaped = -2 * last["hits_per_1000"] - 0.5 * last["presses_per_1000"]
    assert last["reward_per_1000"] == pytest.approx(unshaped, rel=0.25)
    # The named models saw fold 1, so nothing is left to judge on.
    assert "used in training" in refused(f"rl eval {folder}")
    assert "named shaper model" in refused(f"rl eval {folder} --cross-validate")
