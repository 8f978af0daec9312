"""A flinch lies over the boss's move, whose clock runs on: in recordings and in live play."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ranni_rl
from ranni_datasets import add_episodes, build_episode
from ranni_datasets.game.profile import load_profile
from ranni_datasets.selection import all_episodes
from ranni_features.runs import FIGHT_COLUMNS, label_fight
from ranni_ingest.siphon.game import Sample
from ranni_rl.live.adapter import NO_KEYS, OnlinePolicy

SLAM, FLINCHES = 2003015, [2009000] * 5 + [2009500] * 2
PROFILE = load_profile("margit", Path("no workspace"))


def stored(name, columns):
    episode = build_episode(columns, source="test", source_name=name, boss="margit", step_hz=9)
    return add_episodes(name, [episode], message="")


@pytest.fixture
def plain_and_flinching(simulated):
    """One episode, and the same with a flinch from the sixth step of every long move."""
    steps = all_episodes(simulated).sample(1).steps([*FIGHT_COLUMNS, "boss_anim_step"])
    columns = {name: steps[name].to_numpy() for name in FIGHT_COLUMNS}
    shown = columns["boss_anim_id"].copy()
    for end in (steps["boss_anim_step"] == 12).arg_true():
        shown[end - len(FLINCHES) : end] = FLINCHES
    assert (shown != columns["boss_anim_id"]).mean() > 0.1
    return stored("plain", columns), stored("flinching", columns | {"boss_anim_id": shown})


def test_a_policy_presses_where_it_did_without_flinches(dodge_run, plain_and_flinching):
    plain, flinching = (ranni_rl.predict(dodge_run, x)["p_dodge"] for x in plain_and_flinching)
    assert plain.sum() > 10
    assert flinching.equals(plain)
    assert 2009000 in plain_and_flinching[1].arrow()["boss_anim_id"].to_pylist()  # stored as read


def test_so_it_does_live(dodge_run, plain_and_flinching):
    def presses(revision):
        policy = OnlinePolicy(*dodge_run.policy, PROFILE)
        ids = revision.arrow()["boss_anim_id"].to_pylist()[:300]
        blank = Sample(0, 0, {}, None, None, None, False, None)
        samples = (blank._replace(step=t, values={"NpcAnimId": id}) for t, id in enumerate(ids))
        return np.array([policy.see(sample, NO_KEYS) for sample in samples])

    plain, flinching = map(presses, plain_and_flinching)
    assert plain.std(axis=0).any()
    np.testing.assert_array_equal(flinching, plain)


def test_a_move_that_begins_under_a_flinch_is_untimed():
    ids = [2000020] * 3 + [SLAM] * 3 + FLINCHES + [SLAM] * 3 + FLINCHES + [2003000] * 4
    others = {"hero_anim_id": 10020100, "dist_to_boss": 2, "dodge": 0, "damage_taken": 0}
    revision = stored("d", {"boss_anim_id": ids} | {k: [v] * len(ids) for k, v in others.items()})
    rows = label_fight(all_episodes(revision).steps(FIGHT_COLUMNS), PROFILE.hero)
    assert rows.filter(pl.col("boss_anim_id") == SLAM)["move_step"].to_list() == [*range(20)]
    assert rows["untimed"].to_list() == [False] * 23 + [True] * 4
