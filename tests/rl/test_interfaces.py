"""The parts that plug in: a user's policy, observation groups, and memory in every task."""

import jax.numpy as jnp
import numpy as np
import polars as pl
import pytest
from support import run
from udp_support import quick_compiling as quick_compiling

import ranni_rl
from ranni_datasets import RanniError
from ranni_models.observations import groups, trackers
from ranni_models.observations.actions import DODGE_ACTIONS

TINY = {"total_timesteps": 512, "num_envs": 16, "num_steps": 16, "hidden_sizes": [8]}


def roll_before_strikes(observation):
    due = observation["strike_forecast"][2:4].sum() > 0.6
    return {"dodge": due & (observation["dodge_history"][:5].sum() == 0)}


def test_a_users_function_is_judged_like_a_run_and_leaves_its_folder_alone(dodge_run, simulated):
    before = {path: path.stat().st_mtime_ns for path in dodge_run.folder.rglob("*")}
    mine = dodge_run.with_policy(roll_before_strikes)
    verdict = ranni_rl.evaluate(mine, simulated)
    assert verdict.twin.hits_per_1000 < verdict.baselines["random"].twin.hits_per_1000 / 2
    assert verdict.real.hits_per_1000 < verdict.baselines["random"].real.hits_per_1000 / 2
    assert before == {path: path.stat().st_mtime_ns for path in dodge_run.folder.rglob("*")}
    with pytest.raises(RanniError, match="presses 'attack'"):
        ranni_rl.predict(dodge_run.with_policy(lambda _: {"attack": 1}), simulated)
    with pytest.raises(RanniError, match="'hp' is not observed"):
        ranni_rl.predict(dodge_run.with_policy(lambda x: {"dodge": x["hp"][0]}), simulated)


@pytest.mark.slow
def test_a_new_group_reaches_new_runs_and_leaves_stored_ones_alone(
    dodge_run, simulated, quick_twin, monkeypatch
):
    before = ranni_rl.predict(dodge_run.folder, simulated)
    low_hp = groups.Group(lambda _, hp: jnp.float32(hp[:1] < 0.3), (trackers.HP,))
    monkeypatch.setitem(groups.GROUPS, "low_hp", low_hp)
    monkeypatch.setitem(groups.SPACES, "dodge", ((*groups.DODGE_GROUPS, "low_hp"), DODGE_ACTIONS))
    widths = [
        x.params["params"]["trunk"]["Dense_0"]["kernel"].shape[0]
        for x in (ranni_rl.train(simulated, "new", TINY), ranni_rl.Run.open(dodge_run.folder))
    ]
    assert widths[0] == widths[1] + 1
    assert ranni_rl.predict(dodge_run.folder, simulated).equals(before)


@pytest.mark.slow
def test_a_recurrent_dodger_learns_from_a_plain_one_and_keeps_its_carry(
    dodge_run, simulated, quick_twin
):
    settings = {"init": str(dodge_run.folder), "lstm_sizes": [8], "learning_rate": 1e-6}
    student = ranni_rl.train(simulated, "student", TINY | {"hidden_sizes": [32]} | settings)
    assert student.random_check.policy < student.random_check.random / 2
    presses = ranni_rl.predict(student, simulated).select(pl.col("p_dodge").mean()).item()
    assert 0.02 < presses < 0.2
    assert np.shape(student.policy.initial_state[1]) == (1, 1, 2, 1, 8)


@pytest.mark.slow
def test_the_duel_trains_and_plays_with_memory():
    sizes = "--set lstm_sizes=[4] --set num_envs=16 --set num_steps=16 --set hidden_sizes=[8]"
    trained = run(f"rl train --task duel --out d --total-timesteps 256 {sizes} --json")
    assert trained["better_than_random"] is not None
