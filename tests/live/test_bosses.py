"""Live play knows which boss it meets, and when its fight begins."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from live_support import when
from support import invoke, refused, run

from ranni_datasets import RanniError, open_dataset
from ranni_ingest import Setup, doctor, record
from ranni_rl import EldenRingEnv, Faults, StandIn, play
from ranni_rl.stand_in.game.loading import load_boss

QUICK = "--steps 60 --no-correct-timing"
QUICK_TRAINING = "--set num_steps=16 --set correct_timing=false --total-timesteps 16"
KEYBINDS = {"W": "move_forward", "S": "move_back", "LEFT_SHIFT": "dodge", "B": "lock_on"}


def serve(boss="margit", shift_ids=0, **options):
    """Margit, perhaps with another NpcId, or with other ids for all of his animations."""

    def shifted(part):
        ids = {key: x + shift_ids for key, x in part if key.endswith("anim_id") and x}
        return part.model_copy(update=ids)

    file = shifted(load_boss("margit"))
    changes = {"walk": shifted(file.walk), "run": shifted(file.run)}
    changes["moves"] = {name: shifted(move) for name, move in file.moves.items()}
    changes["npc_id"] = file.npc_id if boss == "margit" else 475000
    return StandIn(boss=file.model_copy(update=changes), clock="virtual", **options)


@pytest.fixture
def godrick_run(dodge_run):
    shutil.copytree(dodge_run.folder, "godrick")
    for card in Path("godrick").rglob("*.json"):
        card.write_text(card.read_text().replace('"boss": "margit"', '"boss": "godrick"'))
    return "godrick"


def stored(dataset):
    episodes = open_dataset(dataset).polars("episodes").collect()
    return set(episodes.select("boss", pl.col("assumed").list.contains("boss")).rows())


def test_a_run_keeps_its_boss_whatever_files_it_is_given(godrick_run):
    Path("k.json").write_text(json.dumps({"keybinds": KEYBINDS}))
    Path("two.toml").write_text("[episodes.margit]\n[episodes.godrick]")
    Path("margit.toml").write_text("[episodes.margit]\nstart_condition = 'HeroGlobalPosX < 19'")
    with serve("godrick") as game:
        line = f"rl train --init godrick --host {game.host} {QUICK_TRAINING}"
        run(f"{line} --keybinds k.json --out a --record a")
        run(f"{line} --recorder two.toml --out b --record b")
        play(godrick_run, Setup.load(game.host), dataset="c", steps=20, correct_timing=False)
        line = f"rl play godrick --host {game.host} --recorder margit.toml"
        assert "[episodes.godrick]" in refused(line)
    assert [stored(name) for name in "abc"] == [
        {("godrick", True)},
        {("godrick", False)},
        stored("a"),
    ]
    assert open_dataset("a").polars().collect()["arena_distance"].is_null().all()


def test_another_boss_is_never_stored_as_margit(dodge_run):
    still = Faults(hidden_speed=0)  # so that the hero stays where Margit's start condition holds
    with serve("godrick", faults=still) as game:
        playing = f"rl play '{dodge_run.folder}' --host {game.host} {QUICK}"
        assert "not margit" in refused(playing)
        assert "not margit" in refused(f"ingest record --host {game.host} --dataset d --steps 9")
        with closing(EldenRingEnv(game.host)) as env, pytest.raises(RanniError, match="not margit"):
            env.reset()
        assert not {x.check: x.ok for x in doctor(Setup.load(game.host))}["boss"]
        assert not list(Path().glob(".ranni/datasets/*"))
        still.hidden_speed = 1
        assert "learned margit" in invoke(f"{playing} --boss godrick")().stderr
    assert stored("godrick-live") == {("godrick", False)}


@pytest.mark.parametrize(("boss", "expected"), [("margit", "margit"), ("godrick", "unknown")])
def test_unknown_moves_are_told_and_disprove_a_boss_that_was_only_assumed(
    boss, expected, dodge_run, godrick_run, shipped_twin
):
    old_ids = set(shipped_twin.moves["boss_anim_id"])
    folder = dodge_run.folder if boss == "margit" else godrick_run
    with serve(boss, shift_ids=500) as game:
        result = invoke(f"rl play '{folder}' --host {game.host} {QUICK} --dataset d --json")()
    assert result.exit_code == 0, result.stderr
    unknown = json.loads(result.stdout)["played"]["unknown_moves"]
    assert "unknown move" in result.stderr and unknown["steps_share"] == 1
    assert {anim_id - 500 for anim_id in unknown["boss_anim_ids"]} <= old_ids
    assert stored("d") == {(expected, boss != "margit")}


@pytest.mark.parametrize("policy", ["human", "random"])
def test_a_boss_with_no_entrance_is_not_recorded_until_its_fight_begins(policy):
    journals_before = []

    def walk_in():
        journals_before.append(list(Path().glob(".ranni/journals/*")))
        game.world.start_fight()

    alone = Faults(player="absent")
    with serve("godrick", start="grace", faults=alone, frame_size=(64, 36)) as game:
        when(game, lambda: game.clock.now_s() > 15, walk_in)
        # Timing rolls would itself wait for the fight, and so hide a recording that did not.
        untimed = {"correct_timing": False} if policy == "random" else {}
        record("d", Setup.load(game.host, boss="godrick"), policy=policy, steps=20, **untimed)
    assert journals_before == [[]]
    assert stored("d") == {("godrick", False)}


def test_what_a_recorder_file_leaves_out_comes_from_the_bosss_profile():
    Path("r.toml").write_text("[episodes.margit]\nsave_file_name = 'm.sl2'")
    partial, usual = Setup.load(recorder="r.toml"), Setup.load()
    assert (partial.start, partial.stops) == (usual.start, usual.stops)
    Path("profiles").mkdir()
    Path("profiles/godrick.yaml").write_text(
        "entrance: {gate: [5, 10, 0], turn_mouse: 0, hero_start: [5, 13], boss_start: [5, 40]}"
    )
    assert Setup.load(boss="godrick").start.text == "HeroGlobalPosY > 12"
