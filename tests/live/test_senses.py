"""Sensed values and key timing, against the stand-in's true state."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pytest
from support import invoke, run

from ranni_datasets import open_dataset
from ranni_datasets.episodes.mixing import USUAL_ROLL_DELAY_S, describe_mixing
from ranni_ingest import bug_report, doctor, record
from ranni_ingest.senses.headings import boss_heading
from ranni_ingest.siphon.doctor import Finding
from ranni_ingest.siphon.game import Game, Rules
from ranni_ingest.siphon.recorder import Choice, Recorder
from ranni_ingest.siphon.settings import PRESETS
from ranni_rl import EldenRingEnv, Faults, StandIn

ACTIONS = ("move_forward", "move_back", "move_left", "attack", "use_item")
SENSED = [
    *(
        f"{who}_{x}"
        for who in ("hero", "boss")
        for x in ("current_anim_id", "anim_time_s", "angle")
    ),
    "boss_stance",
    "locked_on",
]
MOVED = ("ring_index", "facing", "angle", "stance", "lock_on", "npc_param_id")


def tables(name="d"):
    return (open_dataset(name).polars(table).collect() for table in ("episodes", "steps"))


def fight(stand_in, setup=None, steps=330):
    """Returns the true state at each row. The hero drinks a flask near the end."""
    recorder = Recorder(Game(setup or stand_in.setup(), Rules(teleport=True), ACTIONS), "d", "test")
    truth = []
    with closing(recorder):
        recorder.reset(steps)
        for step in range(steps):
            with stand_in.now() as world:
                hero, boss, (_, (anim_id, anim_s, _)) = world.hero, world.boss, world.animations()
                drunk = world.character.flasks - hero.flasks
                truth.append((hero.heading, boss.heading, anim_id, anim_s, boss.stance, drunk))
            keys = ["move_left"] if step % 30 > 15 else ["move_forward"]
            keys += ["attack"] * (step % 30 == 10)
            retreat = ["move_back", *["use_item"] * (step % 20 == 0)]
            recorder.step(Choice(retreat if step > steps - 90 else keys))
    return np.array(truth).T


def test_what_is_stored_is_true_and_survives_export():
    with StandIn(clock="virtual") as game:
        setup = game.setup(game_version="1.16.1", character="=Wretch", weapon="Club, +0")
        hero_angle, boss_angle, anim_id, anim_s, stance, drunk = fight(game, setup)
    episodes, steps = tables()
    for column, true in (("hero_angle", hero_angle), ("boss_angle", boss_angle)):
        assert np.mean(np.cos(steps[column].to_numpy() - true) > 0.95) > 0.9
    assert np.mean(steps["boss_current_anim_id"].to_numpy() == anim_id) > 0.97
    assert np.mean(np.abs(steps["boss_anim_time_s"].to_numpy() - anim_s) < 0.04) > 0.95
    assert steps["boss_stance"].min() == pytest.approx(stance.min()) and stance.min() < 80
    assert steps["flasks_drunk"][-1] == drunk[-1] > 0
    assert steps["locked_on"].drop_nulls().unique().to_list() == [True]
    assert episodes["npc_param_id", "character"].row(0) == (21300014, "=Wretch")
    # Twins and policies were fitted to the id at offset 20, which lags.
    assert np.mean(steps["boss_anim_id"].to_numpy() == anim_id) < 0.97
    for format in ("csv", "parquet"):
        run(f"datasets export --dataset d --format {format} --out {format} --json")
        run(f"ingest import {format} --dataset {format} --json")
        again_episodes, again = tables(format)
        assert again_episodes.equals(episodes) and again.equals(steps)


@pytest.mark.parametrize("cause", ["a patch", "an older TOML"])
def test_what_is_not_proved_is_null_and_play_goes_on(cause):
    lines = (PRESETS / "memory.toml").read_text().splitlines()
    older = [x for x in lines if '"array"' not in x and not x.startswith(("NpcParam", "HeroAngle"))]
    Path("own.toml").write_text("\n".join(older))
    patched = cause == "a patch"
    with StandIn(clock="virtual", faults=Faults(moved_fields=MOVED * patched)) as game:
        fight(game, game.setup(siphon=None if patched else "own.toml"), steps=240)
    episodes, steps = tables()
    assert [name for name in SENSED if steps[name].count()] == []
    assert episodes["npc_param_id"][0] is None and steps["boss_anim_id"].count() == 240


@pytest.mark.parametrize(("sign", "zero"), [(1, 0), (-1, np.pi), (1, np.pi / 2)])
def test_any_convention_is_measured_and_noise_is_refused(sign, zero):
    rng = np.random.default_rng(0)
    bearing = np.repeat(rng.uniform(-1, 1, 20).cumsum(), 5)
    heading = np.zeros(100)
    for step in range(1, 100):
        heading[step] = (heading[step - 1] + bearing[step]) / 2
    read = {"NpcGlobalPosX": 0 * bearing, "NpcGlobalPosY": 0 * bearing}
    read |= {"HeroLocalPosX": np.cos(bearing), "HeroLocalPosY": np.sin(bearing)}
    yaw = np.angle(np.exp(1j * sign * (heading - zero)))
    found = boss_heading(read | {"NpcYaw": yaw}).columns["boss_angle"]
    np.testing.assert_allclose(np.cos(found - heading), 1)
    assert not boss_heading(read | {"NpcYaw": rng.permutation(yaw)}).columns


def test_the_doctor_proves_each_value_and_fails_only_for_what_play_needs():
    with StandIn(clock="virtual") as game:
        findings = doctor(game.setup())
    assert [x.check for x in findings if not x.ok] == []
    assert sum(not x.required for x in findings) == 10
    with StandIn(clock="virtual", faults=Faults(moved_fields=("stance",))) as game:
        report: Any = run(f"ingest doctor --host {game.host} --json")
    assert [x["check"] for x in report if not x["ok"]] == ["stance"]
    assert game.host not in json.dumps(report) and report[-2]["check"] == "versions"
    with StandIn(clock="virtual", faults=Faults(moved_fields=("local_y",))) as game:
        assert invoke(f"ingest doctor --host {game.host}")().exit_code == 1


@pytest.mark.parametrize("seed", [14, 44])  # In these the boss spoils the first three drinks.
def test_the_doctor_drinks_again_after_a_blow(seed):
    with StandIn(clock="virtual", character="level1", seed=seed) as game:
        assert [x.check for x in doctor(game.setup()) if not x.ok] == []


def test_the_doctor_slows_a_game_that_it_cannot_follow_and_puts_the_speed_back():
    with StandIn(clock="virtual", speed=20, faults=Faults(read_s=0.04), seed=3) as game:
        speeds = set()
        game.clock.repeat(0.1, lambda: speeds.add(game.machine.speed))
        assert [x.check for x in doctor(game.setup()) if not x.ok] == []
        assert 5 in speeds and game.machine.speed == 20


def test_a_bug_report_has_no_host_path_or_free_text():
    with StandIn(clock="virtual") as game:
        setup = game.setup()
    cures = (
        f"No Siphon server answers at {setup.host}.",
        "Siphon refused InitializeInput: Failed to find process window: Alice's diary.",
        "Could not copy C:\\Users\\Alice Smith\\a.sl2 to there.",
        "Cannot read /home/alice/keys.json.",
    )
    report = str(bug_report([Finding("connection", False, "stopped", x) for x in cures], setup))
    assert "alice" not in report.lower() and setup.host not in report
    assert "Failed to find process window" in report


@pytest.mark.parametrize(("who", "lag_s"), [("random", 0.13), ("gymnasium", 0.0)])
def test_rolls_follow_presses_as_in_the_public_recordings(who, lag_s):
    with StandIn(clock="virtual", faults=Faults(input_lag_s=lag_s, input_jitter_s=0)) as game:
        if who == "random":
            record("d", game.setup(), policy="random", steps=150, seed=0)
        else:
            with closing(EldenRingEnv(game.setup(), dataset="d", max_steps=150)) as env:
                env.reset()
                for step in range(150):
                    env.step(step % 10 == 0)
    episodes, steps = tables()
    assert episodes["roll_delay_s"][0] == pytest.approx(USUAL_ROLL_DELAY_S)
    releases = steps.drop_nulls("release_delay_s")
    # An early release falls in the row of its press, and a late one in the next.
    assert releases["dodge"].unique().to_list() == [who == "random"]
    shift_s = (releases["release_delay_s"] - releases["dodge"] / 9).median()
    mean_staleness_s = 5 / 60
    assert lag_s + mean_staleness_s + shift_s == pytest.approx(USUAL_ROLL_DELAY_S, abs=0.035)
    # A teleport comes between a row's read and its keys.
    usual = steps.filter(~pl.col("flags").list.contains("teleported"))
    assert (usual["key_delay_s"] < 0.02).all() and steps["read_time_s"].count() == 150
    assert (steps["read_time_s"].diff() < 1.2 / 9).all()


def test_a_fit_says_what_differs():
    same = {"source": "siphon", "policy": "random", "roll_delay_s": 0.15, "npc_param_id": 1}
    same |= {"game_version": "1.16.1", "character": "Wretch", "weapon": "club"}
    imported = same | {"source": "random_policy", "roll_delay_s": None, "npc_param_id": None}
    assert describe_mixing(pl.DataFrame([same, imported])) is None
    others = [same | {"weapon": "katana"}, same | {"roll_delay_s": None}]
    message = str(describe_mixing(pl.DataFrame([same, *others])))
    assert "weapon (club: 2, katana: 1)" in message and "not timed: 1" in message
