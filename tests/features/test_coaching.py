"""The coach accounts for every hit, and guesses no press."""

import numpy as np
import polars as pl
import pytest
from support import run

import ranni_datasets as api
from ranni_features import coach, dodge_windows
from ranni_features.best_windows import SHIPPED_WINDOWS
from ranni_features.coaching import TIMINGS

IDLE, SWING, STRANGE = 2000020, 2003020, 2003999
STRIKE_ROW, BEST_ROW = 30, 27  # 2003020 strikes at its step 10, and is best pressed at 7


def fight(hits=(STRIKE_ROW,), presses=(), unknown=(), rolls=(), changes=None, **details):
    """Twenty idle steps, then a swing, then a move that nobody has measured."""
    dodge = np.isin(np.arange(60), presses).astype(float)
    dodge[list(unknown)] = np.nan
    columns = {
        "boss_anim_id": np.repeat([IDLE, SWING, STRANGE], 20),
        "hero_anim_id": np.where(np.isin(np.arange(60), rolls), 27100, 10020100),
        "dodge": dodge,
        "damage_taken": 100.0 * np.isin(np.arange(60), hits),
    }
    details = {"source": "test", "source_name": "", "boss": "margit", "step_hz": 9} | details
    return api.build_episode(columns | (changes or {}), **details)


def coached(*episodes):
    api.add_episodes("me", episodes, message="")
    return run("features coach --dataset me --json")


def test_every_hit_is_in_one_row_with_its_reason():
    rows = coached(
        fight([30, 31, 38, 50], [BEST_ROW]),
        fight([30], [22], suspect={"wrong_target_id": np.arange(60) == 30}),
        fight([1, 2], changes={"hero_hp": np.zeros(60)}),
        fight([1, 2, 3], [9], changes={"dodge_prob": np.full(60, 0.1)}),
        fight([1, 2, 3, 4], source="simulated"),
    )
    assert {(row["boss_anim_id"], row["basis"]): row["hits"] for row in rows} == {
        (SWING, "shipped"): 2,
        (SWING, "no window"): 1,
        (STRANGE, "no window"): 1,
        (None, "unusable step"): 1,
        (None, "flagged episode"): 2,
        (None, "random play"): 3,
        (None, "simulated episode"): 4,
    }
    assert (rows[0]["swings"], rows[0]["hit_share"], rows[0]["on_time"]) == (2, 0.5, 2)
    assert all(row["hits"] == sum(row[verdict] for verdict in TIMINGS) for row in rows)


@pytest.mark.parametrize(
    ("play", "verdict"),
    [
        ({}, "no_roll"),
        ({"unknown": range(60)}, "unknown"),
        ({"unknown": [BEST_ROW]}, "unknown"),
        ({"unknown": [5, 55]}, "no_roll"),
        ({"unknown": [23], "presses": [BEST_ROW]}, "unknown"),
        ({"unknown": [BEST_ROW], "presses": [22]}, "early"),
        ({"rolls": range(24, 30)}, "unknown"),
        ({"suspect": {"missed_step": np.arange(60) == BEST_ROW}}, "unknown"),
    ],
)
def test_unknown_presses_get_no_verdict(play, verdict):
    (row,) = coached(fight(**play))
    assert (row["hits"], row[verdict]) == (1, 1)


def test_a_press_in_another_episode_explains_nothing():
    jab = {"boss_anim_id": np.repeat([2003039, IDLE], [10, 50])}  # pressed in the move before
    rows = coached(*(fight([1], [5 + x, 58], changes=jab) for x in (20, 30)))
    assert [(row["hits"], row["unknown"]) for row in rows if row["hits"]] == [(2, 2)]


def test_videos_with_no_animations_do_not_hide_the_rest():
    random = fight(presses=[BEST_ROW], changes={"dodge_prob": np.full(60, 0.1)})
    video = fight([1, 2], unknown=range(60), changes={"boss_anim_id": np.full(60, np.nan)})
    assert [(row["hits"], row["on_time"]) for row in coached(random, video)] == [(1, 1), (2, 0)]


def test_on_the_real_episodes_it_has_every_hit_and_the_measured_windows(margit, shared):
    files = (shared / "margit").glob("*.npz")
    hits = sum((np.load(path)["damage_taken"] > 0).sum() for path in files)
    table, measured = coach(margit), dodge_windows(margit).table
    assert table["hits"].sum() == hits
    assert table["unknown"].sum() < 0.05 * hits
    advice = ["boss_anim_id", "strike", "press_best_s"]
    assert set(table.filter(basis="measured").select(advice).rows()) == set(
        measured.select(advice).rows()
    )
    assert SWING in measured["boss_anim_id"]
    shipped = pl.read_csv(SHIPPED_WINDOWS / "margit.csv")
    both = measured.join(shipped, on=["boss_anim_id", "strike"])
    assert len(both) == len(measured)
    assert (
        both["press_best_step_right"]
        .is_between(both["press_from_step"], both["press_to_step"])
        .all()
    )
