"""The twin and the live game through Gymnasium's and gymnax's interfaces."""

import subprocess
import sys
from dataclasses import replace

import gymnasium
import jax
import numpy as np
import polars as pl
import pytest
from gymnasium.utils.env_checker import check_env
from live_support import patient as patient

import ranni_rl
from ranni_datasets import RanniError, open_dataset
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.twin.sim.dodge import simulate
from ranni_models.twin.sim.params import twin_params


@pytest.fixture(scope="module")
def many():
    return gymnasium.make_vec("Ranni/Dodge-v0", 128, episode_steps=300)


@pytest.mark.parametrize("order", ["ranni_rl, gymnasium", "gymnasium, ranni_rl"])
def test_importing_registers_them_and_loads_no_jax(order):
    code = f"import sys, {order}; gymnasium.spec('Ranni/Fight-v0'); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("task", "flat"), [("Dodge", False), pytest.param("Fight", True, marks=pytest.mark.slow)]
)
def test_gymnasiums_checker_passes(task, flat):
    env = gymnasium.make(f"Ranni/{task}-v0", flat=flat, episode_steps=3)
    check_env(env.unwrapped)
    env.reset(seed=0)
    steps = [env.step(env.action_space.sample()) for _ in range(3)]
    assert [step[3] for step in steps] == [False, False, True]
    assert type(steps[0][4]["hit"]) is bool
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(env.action_space.sample())


def test_random_play_is_hit_as_often_as_in_the_twins_own_loop(many, shipped_twin):
    presses = np.random.default_rng(0).random((300, 128)) < 0.1
    many.reset(seed=0)
    steps = [many.step(row) for row in presses]
    hits, rewards = np.mean([x[4]["hit"] for x in steps]), np.mean([x[1] for x in steps])
    own = (simulate(twin_params(shipped_twin), scripted(0.1), 64, 0).damage_taken > 0).mean()
    assert hits == pytest.approx(own, rel=0.15)
    assert rewards == pytest.approx(-2 * hits - 0.5 * presses.mean(), rel=0.05)
    assert steps[-1][3].all() and not any(x[3].any() for x in steps[:-1])
    observation, reward, _, truncated, info = many.step(np.ones(128, int))  # This one only resets.
    assert not (reward.any() or truncated.any() or info["hit"].any())
    assert observation in many.observation_space


def test_a_seed_decides_the_play(many):
    def play(seed):
        return np.stack([many.reset(seed=seed)[0], many.step(np.zeros(128, int))[0]])

    assert np.array_equal(play(1), play(1)) and not np.array_equal(play(1), play(2))
    assert len(np.unique(play(1)[0], axis=0)) > 120


def test_mistakes_are_refused(many):
    many.reset()
    for action in (np.full(128, 2), np.zeros(127), np.full(128, 0.5), ["a"] * 128):
        with pytest.raises(RanniError, match="is not in"):
            many.step(action)
    for settings, cause in (
        ({"gamma": 0.5}, "not of an environment"),
        ({"win_reward": 1}, "no effect"),
        ({"hit_penalti": -1}, "did you mean"),
        ({"twin": "nowhere"}, "holds no model"),
    ):
        with pytest.raises(RanniError, match=cause):
            gymnasium.make("Ranni/Dodge-v0", **settings)


def test_the_pure_functions_scan_in_an_edited_twin(shipped_twin):
    harmless = shipped_twin.strikes.with_columns(reach=pl.lit(-99.0))
    env = ranni_rl.JaxEnv(twin=replace(shipped_twin, strikes=harmless))
    params = env.default_params.replace(max_steps_in_episode=100)

    def step(state, key):
        observation, state, _, _, truncated, info = env.step(key, state, 0, params)
        return state, (truncated, info["hit"], (observation != info["final_observation"]).any())

    keys = jax.random.split(jax.random.key(0), 1000)
    truncated, hit, was_reset = jax.lax.scan(step, env.reset(keys[0])[1], keys)[1]
    assert np.flatnonzero(truncated).tolist() == list(range(99, 1000, 100))
    assert np.array_equal(was_reset, truncated) and not hit.any()


def test_gymnax_takes_it_as_its_own():
    gymnax = pytest.importorskip("gymnax")
    env, key = ranni_rl.JaxEnv().to_gymnax(), jax.random.key(0)
    assert isinstance(env, gymnax.environments.environment.Environment)
    observation, *_, info = env.step(key, env.reset(key)[1], env.action_space().sample(key))
    assert env.observation_space().contains(observation) and "hit" in info


def test_a_policy_of_the_flat_observation_acts_as_one_of_the_named_groups(many, simulated):
    def named(observation):
        return {"dodge": observation["strike_forecast"][2:4].sum() > 0.6}

    def flat(observations):  # in NumPy, so it runs outside JAX
        return np.asarray(observations)[:, 2:4].sum(axis=1) > 0.6

    ours = ranni_rl.predict(named, simulated)
    assert ranni_rl.predict(many.with_policy(flat, batched=True), simulated).equals(ours)
    assert 0.01 < ours["p_dodge"].mean() < 0.2


def test_the_live_game_has_the_twins_spaces_and_records_its_steps(many, patient):
    def fined(step):
        return step.reward - 7 * step.keys["dodge"]

    options = {"correct_timing": False, "episode_steps": 20, "reward_function": fined}
    with ranni_rl.StandIn(clock="virtual") as game:
        env = gymnasium.make("Ranni/LiveDodge-v0", host=game.host, dataset="live", **options)
        assert env.observation_space == many.single_observation_space
        assert env.action_space == many.single_action_space
        assert env.reset()[0] in env.observation_space
        steps = [env.step(1)]
        while not steps[-1][3]:
            steps.append(env.step(0))
        env.close()
    assert steps[0][1] == -7.5 - 2 * steps[0][4]["hit"]
    assert all(step[0] in env.observation_space for step in steps)
    recorded = open_dataset("live").polars().collect()
    assert recorded["dodge"].sum() == 1 and recorded["dodge_prob"].is_null().all()
