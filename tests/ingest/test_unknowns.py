"""What a recording does not show is stored as unknown, and what cannot be true is flagged."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import episode, refused, run, write_npz

import ranni_datasets as api
from ranni_datasets.selection import usable_episodes
from ranni_ingest import import_files
from ranni_ingest.attributes import interpret

STEP = np.arange(600)
ROLLS = {"hero_anim_id": np.where((STEP % 40 >= 23) & (STEP % 40 < 30), 27100, 10020100)}
PRESSES = {"keyboard": STEP % 40 == 20, "gamepad": STEP < 0, "other key": STEP % 200 == 20}


def summaries(dataset="d"):
    return {row["source_name"]: row for row in api.query("from episodes", dataset)}


def players():
    return [
        episode(0, 600, ROLLS | {"dodge": dodge}, source_name=name, actions={"dodge": dodge})
        for name, dodge in PRESSES.items()
    ]


def test_rolls_with_no_key_before_them_make_the_presses_unknown():
    api.add_episodes("d", players(), message="")
    sql = (
        "select source_name, any_value(presses), count(dodge), count(actions) "
        "from steps join episodes using (episode_id) group by 1 order by 1"
    )
    assert [tuple(row.values()) for row in api.query(sql, "d")] == [
        ("gamepad", None, 0, 0),
        ("keyboard", 15, 600, 600),
        ("other key", None, 0, 600),
    ]


def test_such_presses_stored_by_an_earlier_release_are_not_used(monkeypatch):
    monkeypatch.setattr("ranni_datasets.writer.without_unlogged_keys", lambda one, _: one)
    revision = api.add_episodes("d", players(), message="")
    assert summaries()["gamepad"]["presses"] == 0
    assert usable_episodes(revision).episodes["source_name"].to_list() == ["keyboard"]


def test_files_at_two_press_rates_each_get_their_own():
    rates = [0.1] * 20 + [0.14] * 8
    for seed, rate in enumerate(rates):
        write_npz(f"in/{seed}.npz", seed, 1024, dodge_prob=rate)
    assert "cannot explain" in refused("ingest import in --dataset d --dodge-prob 0.1114")
    import_files("in", "d")
    stored = summaries()
    pairs = [(stored[f"{seed}.npz"]["dodge_prob"], rate) for seed, rate in enumerate(rates)]
    known = [pair for pair in pairs if pair[0] is not None]
    assert len(known) >= 20
    assert {rate for _, rate in known} == {0.1, 0.14}
    assert all(found == pytest.approx(rate, abs=0.01) for found, rate in known)


def test_scripted_presses_are_not_stored_as_random():
    step, rng = np.arange(1024), np.random.default_rng(0)
    move = np.repeat(np.arange(200), rng.integers(6, 14, 200))[:1024]
    scripts = {
        "every tenth": step % 10 == 0,
        "with a cooldown": np.isin(step, rng.integers(6, 15, 200).cumsum()),
        "held": np.repeat(rng.random(512) < 0.1, 2),
        "timed to the boss": np.roll(np.diff(move, prepend=-1), 3),
    }
    for name, actions in scripts.items():
        changes = {"actions": actions.astype(int), "boss_anim_id": 2003000 + move % 7}
        write_npz(f"in/{name}.npz", 1, 1024, **changes)
    pl.DataFrame(write_npz("in/random.npz", 2, 1024) | changes).write_csv("t.csv")
    assert "follow a pattern" in refused("ingest import in --dataset d --dodge-prob 0.1")
    assert "follow a pattern" in refused("ingest import t.csv --dataset d --dodge-prob 0.1")
    import_files("in", "d")
    assert {name: (x["source"], x["dodge_prob"]) for name, x in summaries().items()} == {
        f"{name}.npz": ("scripted_policy", None) for name in scripts
    } | {"random.npz": ("random_policy", 0.1)}


def test_the_real_episodes_are_all_random_at_one_rate(margit):
    sql = "select distinct source, dodge_prob from episodes"
    assert api.query(sql, margit) == [{"source": "random_policy", "dodge_prob": 0.1}]


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("boss_anim_id,dodge\n1,0\n1,1", "unknown"),
        ("hero_hp,boss_hp\n9,9\n9,", "unknown"),
        ("hero_hp,boss_hp\n9,9\n-1,9", "unknown"),
        ("hero_hp,boss_hp\n9,9\n9,9", "timeout"),
        ("hero_hp_frac,boss_hp_frac\n1,1\n1,0", "won"),
    ],
)
def test_an_outcome_needs_hp(text, outcome):
    Path("t.csv").write_text(text)
    import_files("t.csv", "d")
    assert summaries()["t.csv"]["outcome"] == outcome


def test_impossible_hp_is_flagged_and_gives_no_share_or_damage():
    hp = [522, -1, 400, 1065353216, 600, 400]
    pl.DataFrame({"hero_hp": hp, "hero_max_hp": 522, "boss_hp": 4174}).write_csv("t.csv")
    steps = import_files("t.csv", "d").polars().collect()
    wrong = [False, True, False, True, True, False]
    assert steps["flags"].to_list() == [["impossible_hp"] * x for x in wrong]
    assert steps["hero_hp_frac"].is_null().to_list() == wrong
    assert run("datasets check --dataset d --json")["suspects"][0]["left_out"]
    samples = interpret({"HeroHp": np.array(hp, float), "HeroMaxHp": np.full(6, 522.0)}, 6)
    assert (np.nansum(samples.hp_lost["damage_taken"]), samples.outcome) == (122, "unknown")
