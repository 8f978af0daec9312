"""A user's own network, reward, observation group and twin."""

import re
import subprocess
import sys
from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import polars as pl
import pytest
from support import ROOT, refused, run
from udp_support import quick_compiling as quick_compiling

import ranni_rl
from ranni_datasets import RanniError
from ranni_models.observations import groups, own_groups
from ranni_models.observations.raw import RAW_COLUMNS
from ranni_rl.runs import own_code

PARTS = """
import flax.linen as nn
import jax.numpy as jnp

def parity(raw, before=0):
    return 1 - before

def press_on_odd_steps(step):
    return 1.0 * (step.keys["dodge"] == (step.observation["parity"][0] > 0))

class Linear(nn.Module):
    key_count: int

    @nn.compact
    def __call__(self, observation):
        sign = 2 * observation["parity"] - 1
        return nn.Dense(self.key_count)(sign), nn.Dense(1)(sign)
"""
SETTINGS = (
    "--set network=Linear --set reward_function=press_on_odd_steps --set num_envs=16 "
    "--set extra_observations=[parity] --set num_steps=16 --set learning_rate=0.1 "
    "--set ent_coef=0 --total-timesteps 4096"
)


@pytest.fixture(autouse=True)
def forgetting():
    yield
    own_code._PARTS.clear()
    while own_groups._FUNCTIONS:
        del groups.GROUPS[own_groups._FUNCTIONS.popitem()[0]]


@pytest.mark.slow
def test_all_three_parts_take_effect_and_are_needed_again(simulated):
    """Only this network, seeing this group, under this reward, presses on every other step."""
    Path("parts.py").write_text(PARTS)
    run(f"rl --code parts.py train --twin shipped --out own {SETTINGS}")
    presses = ranni_rl.predict("own", simulated)
    assert presses["p_dodge"].to_list() == ((presses["step"] + 1) % 2).to_list()

    own_code._PARTS.clear()
    assert "rl --code FILE" in refused("rl eval own")
    Path("parts.py").write_text(PARTS.replace("1.0 *", "20.0 *"))
    again = refused(f"rl --code parts.py train --twin shipped --out own {SETTINGS}")
    assert "other code for press_on_odd_steps" in again


def test_a_group_keeps_its_last_value_while_it_is_unknown_and_restarts_with_the_episode(simulated):
    def summed(raw, before=0):
        return jnp.where(raw.was_hit, np.nan, before + raw.dist_to_boss)

    opened = ranni_rl.open_twin(extra_observations=[summed])
    steps = simulated.polars().select("episode_id", "step", *RAW_COLUMNS).head(2048).collect()
    seen = opened.encoder.encode_recordings(opened.encoder_params, steps)["summed"]
    was_hit = pl.col("damage_taken").shift(fill_value=0) > 0
    expected = steps.select((pl.col("dist_to_boss") * ~was_hit).cum_sum().over("episode_id"))
    np.testing.assert_allclose(seen, expected, rtol=1e-4)


def test_faulty_parts_are_refused_by_name():
    class Bare(nn.Module):
        @nn.compact
        def __call__(self, observation):
            return nn.Dense(1)(observation.features)

    def distance(raw):
        return raw.dist_to_boss

    for parts, cause in (
        ({"reward": lambda step: 0}, "give .* one, with def"),
        ({"observations": [distance]}, "built-in observation group"),
        ({"network": distance}, "must be a flax.linen.Module"),
        ({"network": Bare}, r"Bare must return \(logits, value\)"),
        ({"network": Bare, "config": {"hidden_sizes": [8]}}, "no effect without the built-in"),
    ):
        with pytest.raises(RanniError, match=cause):
            ranni_rl.train(None, "run", twin="shipped", **parts)
        assert not Path("run").exists()


def test_a_twin_that_was_edited_since_is_not_taken_for_the_runs_own(shipped_twin, monkeypatch):
    monkeypatch.setattr("ranni_rl.runs.train._learn", lambda *_: sys.exit(0))
    shipped_twin.save(Path("twin"))
    run("rl train --twin twin --out run")
    assert ranni_rl.Run.open("run").twin.equals(shipped_twin)
    shipped_twin.strikes.with_columns(damage=2 * pl.col("damage")).write_csv("twin/strikes.csv")
    assert "before it was edited" in refused("rl train --twin twin --out run")
    assert "Leave one out" in refused("rl train --twin twin --dataset margit --out other")


@pytest.mark.slow
def test_the_example_runs_and_both_of_its_policies_beat_random_play():
    said = subprocess.check_output([sys.executable, ROOT / "examples/own_agent.py"], text=True)
    own, random = (
        [float(x) for x in re.findall(rf"^{name} +(-?[\d.]+)", said, re.MULTILINE)]
        for name in ("this policy", "random, 0.1")
    )
    assert len(own) == 2 and max(own) < min(random) / 2
