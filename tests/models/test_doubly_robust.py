"""The verdict's estimate and diagnosis, in worlds where the truth is known."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel

from ranni_datasets import add_episodes
from ranni_datasets.game.profile import load_profile
from ranni_models.evaluation.diagnosis import CAUSES, hits_with_causes
from ranni_models.evaluation.hit_terms import HitTerms
from ranni_models.evaluation.holdout import open_holdout
from ranni_models.evaluation.judge import Judge
from ranni_models.evaluation.thin_moves import thin_moves
from ranni_models.policies.dodge_scripts import expert_timing, scripted
from ranni_models.twin.record import trajectory_episodes
from ranni_models.twin.sim.dodge import Trajectory, simulate
from ranni_models.twin.sim.params import twin_params


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return load_profile("margit", tmp_path_factory.mktemp("no-profiles"))


def play(twin, policy, batches):
    parts = [simulate(twin_params(twin), policy, 64, 100 + seed) for seed in range(batches)]
    return Trajectory(*map(np.concatenate, zip(*parts, strict=True)))


@pytest.fixture(scope="module")
def world(shipped_twin):
    """Its i-frames end 0.7 steps sooner than the twin's."""
    value = pl.col("value") - 0.7 * (pl.col("name") == "iframes_until_steps")
    return replace(shipped_twin, constants=shipped_twin.constants.with_columns(value))


@pytest.fixture(scope="module")
def judge(shipped_twin, world, tmp_path_factory):
    episodes = trajectory_episodes(play(world, scripted(0.1), 3), world, "random")
    revision = add_episodes("d", episodes, message="", workspace=tmp_path_factory.mktemp("world"))
    holdout = open_holdout(shipped_twin.card.provenance, revision, keep_fitted=True)
    return Judge([shipped_twin], holdout)


def test_the_recordings_correct_a_twin_that_is_wrong(judge, world, profile):
    policy = expert_timing(profile, 9, 4)
    truth = 1000 * (play(world, policy, 4).damage_taken > 0).mean()
    plays = judge.play([policy])
    found = judge.estimate([policy], plays).real
    assert judge.twin_rates(plays).hits_per_1000 < found.hits_interval[0]
    assert found.hits_interval[0] < truth < found.hits_interval[1]
    assert found.hits_per_1000 == pytest.approx(truth, abs=1)
    assert found.reliable


def test_the_forecast_is_calibrated_where_the_twin_is_right(judge, world):
    rows = Judge([world], judge.holdout).recorded
    bins = rows.group_by((5 * pl.col("forecast")).ceil().alias("bin")).agg(
        pl.mean("forecast", "hit"), pl.len()
    )
    assert len(bins) == 6
    for _, forecast, hit, count in bins.rows():
        assert hit == pytest.approx(forecast, abs=1e-3 + 2 / count**0.5)


def test_a_difference_is_the_paired_t_interval():
    rng = np.random.default_rng(0)
    first = rng.normal(20, 5, 12)
    second = first + rng.normal(1, 0.5, 12)

    def terms(rates, order):
        table = pl.DataFrame({"episode_id": range(12), "deviation": (rates - rates.mean()) / 12})
        return HitTerms(rates.mean(), table[order], 0)

    found = terms(first, np.arange(12)).less(terms(second, rng.permutation(12)))
    assert found.hits_interval == pytest.approx(ttest_rel(first, second).confidence_interval())
    assert found.clear
    lone = HitTerms.counted(pl.DataFrame({"episode_id": [0], "hits": [3], "steps": [500]}))
    assert (lone.rate, lone.interval) == (6, None)


@pytest.mark.parametrize(
    ("anim_id", "presses", "hit_steps", "cause"),
    [
        (2003000, [], range(40), "never_pressed"),  # It strikes at step 9 or 10.
        (2003000, [2], range(40), "early"),
        (2003000, [9], (9, 10), "late"),
        (2003014, [3], (9, 10), "recovering"),  # The roll is spent on its strike at step 6 or 7.
    ],
)
def test_a_known_fault_is_named(judge, shipped_twin, anim_id, presses, hit_steps, cause):
    (rows,) = judge.play([scripted(cues=tuple((anim_id, step) for step in presses))])
    rested = pl.col("hit").cast(int).shift().rolling_sum(25) == 0
    rows = rows.with_columns(
        move_step=shipped_twin.moves["move_step"].gather(rows["cell"]), rested=rested
    )
    hits = hits_with_causes(shipped_twin, rows)
    assert len(hits) == rows["hit"].sum()
    assert set(hits["cause"]) <= set(CAUSES)
    own = hits.join(rows, on=["episode_id", "step"]).filter(
        "rested", pl.col("boss_anim_id") == anim_id, pl.col("move_step").is_in([*hit_steps])
    )
    assert len(own) > 50
    assert (own["cause"] == cause).mean() > 0.95


def test_thin_moves_are_those_with_few_swings(judge, shipped_twin, profile):
    strikes = shipped_twin.strikes.with_columns(
        swings=pl.when(pl.col("boss_anim_id") == 2003000).then(25).otherwise(500)
    )
    (rows,) = judge.play([scripted()])
    (thin,) = thin_moves(replace(shipped_twin, strikes=strikes), rows, profile)
    assert (thin.boss_anim_id, thin.recorded_swings) == (2003000, 25)
    recorded_minutes = len(shipped_twin.card.provenance.fitted_episodes) * 1024 / 9 / 60
    assert thin.minutes_needed == pytest.approx(3 * recorded_minutes, rel=0.02)
    hits = (rows["hit"] & (rows["boss_anim_id"] == 2003000)).mean()
    assert thin.hits_per_1000 == pytest.approx(1000 * hits)
