"""Resets and calibration with nobody at the PC, judged by the stand-in's true state."""

import cmath
import json
from contextlib import closing
from pathlib import Path

import pytest
from live_support import when
from reset_drill import ENDINGS, drill
from support import real, refused

from ranni_datasets import RanniError
from ranni_ingest import doctor
from ranni_ingest.siphon.game import Game, Rules
from ranni_rl import EldenRingEnv, Faults, StandIn
from ranni_rl.live.calibration import MIN_MOVES, calibrate

DODGING = ("move_forward", "dodge")


def alone(boss="margit", start="fight", **faults):
    return StandIn(
        clock="virtual", boss=boss, start=start, faults=Faults(player="absent", **faults)
    )


def failures(setup):
    return {finding.check: finding for finding in doctor(setup) if not finding.ok}


@pytest.mark.parametrize("boss", ["margit", "bellwarden"])
@pytest.mark.parametrize("sensitivity", [0.5, 2])
def test_resets_follow_deaths_wins_and_timeouts_with_no_help(boss, sensitivity, tmp_path):
    resets = drill(tmp_path, boss, sensitivity, 6, character="recorded")
    assert {reset.after for reset in resets} == {"start", *ENDINGS}
    assert all(reset.good and not reset.retried for reset in resets)


@pytest.mark.parametrize("sensitivity", [-1, 0.1, 5])
def test_the_gate_is_found_with_any_mouse_and_after_failed_entries(sensitivity):
    with alone(start="grace", mouse_sensitivity=sensitivity, failed_entries=2) as game:
        with closing(Game(game.setup(), Rules(), DODGING)) as live:
            live.get_ready()
        assert (game.world.stage, game.world.camera.locked_on) == ("fight", True)


def test_a_mouse_that_does_nothing_is_named():
    with (
        alone(start="grace", mouse_sensitivity=0) as game,
        closing(Game(game.setup(), Rules(), DODGING)) as live,
        pytest.raises(RanniError, match="did not follow the mouse"),
    ):
        live.get_ready()


@pytest.mark.parametrize("moved_fields", [(), ("angle", "facing", "lock_on")])
@pytest.mark.parametrize("camera_off_rad", [0, 1.5, 3])
def test_lock_on_is_regained_wherever_the_camera_points(camera_off_rad, moved_fields):
    with alone(mouse_sensitivity=0.5, moved_fields=moved_fields) as game:
        world = game.world
        world.camera.locked_on = False
        world.camera.heading = cmath.phase(-world.boss.to_hero) + camera_off_rad
        boss = world.boss
        with closing(Game(game.setup(), Rules(), DODGING)) as live:
            live.get_ready()
        assert world.camera.locked_on
        assert world.boss is boss  # in the same fight


def test_the_old_server_is_refused_everywhere_before_any_input(dodge_run):
    with alone(old_server=True) as game:
        for line in (
            "ingest record --dataset d",
            "ingest record --dataset d --policy random",
            "ingest trace",
            f"rl play '{dodge_run.folder}'",
            f"rl train --init '{dodge_run.folder}' --out live",
        ):
            assert "6ad5bdf" in refused(f"{line} --host {game.host}")
        with pytest.raises(RanniError, match="6ad5bdf"):
            EldenRingEnv(game.host)
        assert "6ad5bdf" in failures(game.setup())["server build"].cure
        assert set(game.service.calls) == {"GetServerStatus"}


def test_the_doctor_fails_upstreams_seven_keys_even_outside_the_arena():
    with alone(start="grace") as game:
        setup = game.setup(keybinds=real("upstream") / "keybinds_v2_7.json")
        assert "event_action" in failures(setup)["reset keys"].found


@pytest.mark.parametrize(
    ("wrong", "check"),
    [("lock_on", "lock-on key and mouse"), ("move_back", "movement keys")],
)
def test_the_doctor_tries_the_keys_that_a_reset_needs(wrong, check):
    with alone() as game:
        keys = {key: action for key, action in game.setup().bindings.items() if action != wrong}
        Path("k.json").write_text(json.dumps({"keybinds": keys | {"Q": wrong}}))
        assert check in failures(game.setup(keybinds="k.json"))


def test_calibration_stays_off_the_edge_and_goes_on_after_a_death(shipped_twin, monkeypatch):
    monkeypatch.setattr("ranni_rl.live.calibration.WANTED_MOVES", MIN_MOVES)
    with alone() as game, closing(Game(game.setup(), Rules(), DODGING)) as live:
        world, heroes = game.world, [game.world.hero]

        def run_for_the_edge():
            world.camera.locked_on, world.camera.heading = False, cmath.pi / 2

        def kill():
            survived.append(world.hero is heroes[0] and world.hero.hp > 0)
            world.hero.hp = 0

        survived = []
        when(game, lambda: game.clock.now_s() > 10, run_for_the_edge)
        when(game, lambda: game.clock.now_s() > 22, kill)
        timing = calibrate(live, shipped_twin)
        assert survived == [True]
        assert (world.stage, world.camera.locked_on) == ("fight", True)
        assert world.hero is not heroes[0]
    assert timing.timed_moves == MIN_MOVES
    assert timing.step_hz == pytest.approx(9, rel=0.1)
