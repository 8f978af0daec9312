"""The Siphon client against the stand-in. Only `still_game` goes through real gRPC."""

import base64
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from gymnasium.utils.env_checker import check_env
from live_support import PATIENT_INGEST, when
from pysiphon import SiphonClient
from support import invoke, refused, run
from udp_support import until

from ranni_datasets import RanniError, open_dataset
from ranni_datasets.util.frames import read_frames
from ranni_ingest import Setup, record, recover
from ranni_ingest.siphon.game import Game, Rules
from ranni_ingest.siphon.link import Link
from ranni_ingest.siphon.settings import PRESETS
from ranni_rl import EldenRingEnv, Faults, StandIn

SPEED = 5


@pytest.fixture
def game():
    with StandIn(clock="virtual", speed=SPEED, frame_size=(160, 90)) as stand_in:
        yield stand_in


@pytest.fixture
def still_game(patient):
    """For what needs the real clock. Nothing happens in it unless a client does it."""
    with StandIn(speed=SPEED, frame_size=(160, 90), faults=Faults(hidden_speed=0)) as stand_in:
        yield stand_in


def journalled():
    return sum(
        path.read_bytes().count(b"\n") for path in Path().glob(".ranni/journals/*/rows.jsonl")
    )


def tables(name):
    return (open_dataset(name).polars(table).collect() for table in ("episodes", "steps"))


def test_the_stand_in_has_the_servers_manners_towards_pysiphons_own_client(still_game):
    game = still_game
    with SiphonClient(game.host) as client:
        assert "Call SetProcessConfig first" in client.initialize_memory()["message"]
        assert client.input_key_toggle("W", True)["message"] == "Input not initialized"
        assert client.init_all(str(PRESETS / "memory.toml"), wait_time=0)
        assert client.get_attribute("HeroMaxHp")["value"] == 2100
        assert not client.get_attribute("Nothing")["success"]
        assert client.capture_frame().size == (160, 90)
        assert client.stream_frames(max_frames=2)["frames_received"] == 2
        client.execute_command("touch", ["ran"])
        assert not Path("ran").exists()
        assert client.input_key_toggle("LEFT", True)["success"]
        assert not game.machine.keys_down
        recording = client.start_recording(["HeroHp"], "./recordings")["session_id"]
        assert not client.start_recording([], "./recordings")["success"]
        until(lambda: game.service.capture.frames > 5)
        assert client.stop_recording("any id")["success"]
        assert client.download_recording(recording, "saved", show_progress=False)
        assert not client.download_recording(recording, "again", show_progress=False)
        client.set_attribute("HeroHp", 500.0, "float")
        assert client.get_attribute("HeroHp")["value"] == 0
    assert run("ingest import saved --dataset d --json")["steps"] > 5
    with pytest.raises(RanniError, match="in use"):
        StandIn(game.port)


def test_random_play_is_stored_whole_through_wrong_targets_and_a_stall(game, hub):
    game.faults.wrong_target_prob = 0.1
    when(game, lambda: journalled() >= 30, lambda: setattr(game.faults, "stall_s", 0.3))
    options = "--policy random --dodge-prob 0.15 --episodes 2 --steps 120 --push team/d --seed 0"
    played = run(f"ingest record --host {game.host} --dataset d {options} --json")
    episodes, steps = tables("d")
    assert not game.machine.keys_down
    assert (
        episodes.select("source", "outcome", "dodge_prob", "hits_dealt").rows()
        == [("simulated", "timeout", 0.15, 0)] * 2
    )
    assert played["played"]["hits"] == episodes["hits"].sum() > 0
    assert (steps["dodge_prob"] == 0.15).all()
    assert steps["flags"].list.contains("missed_step").sum() >= 0.25 * SPEED * 9
    assert set(steps["boss_hp"].drop_nulls()) == {4174}
    assert steps["hero_hp"].median() == 2100
    assert (steps["time_s"] - steps["step"] / 9).abs().median() < 0.5 / 9
    gap = (
        (pl.col("hero_x") - pl.col("boss_x")) ** 2 + (pl.col("hero_y") - pl.col("boss_y")) ** 2
    ).sqrt()
    assert steps.select((gap - pl.col("dist_to_boss")).abs().max()).item() < 0.01
    assert steps["arena_distance"].median() < 0
    run("datasets check --dataset d")
    assert run("datasets pull --dataset copy --repo team/d --json")["episodes"] == 2


def test_a_persons_keys_video_and_death_are_recorded_with_no_key_sent(game):
    def kill():
        game.world.hero.hp = 0

    when(game, lambda: journalled() >= 5, lambda: game.service.capture.log_key("Q", True))
    when(game, lambda: game.world.boss.hp < 4174 and journalled() > 150, kill)
    run(f"ingest record --host {game.host} --dataset d --episodes 1")
    episodes, steps = tables("d")
    assert not [name for name in game.service.calls if "Input" in name or name == "SetAttribute"]
    assert episodes.select("outcome", "policy").row(0) == ("died", "human")
    assert steps["terminated"].arg_true().to_list() == [len(steps) - 1]
    assert (
        {"move_forward", "attack"}
        <= set(steps["actions"].explode())
        <= {None, "move_forward", "attack", "dodge_roll/dash"}
    )
    attacks = steps["actions"].list.contains("attack").arg_true().to_numpy()
    for blow in (steps["damage_dealt"] > 0).arg_true():
        assert ((blow - attacks >= 0) & (blow - attacks <= 8)).any()
    video = open_dataset("d").video(episodes["episode_id"][0])
    assert len({x.tobytes() for x in read_frames(video, steps["video_time_s"], 32, 16)}) > 20
    assert not list(Path(".ranni/journals").iterdir())


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_recorder_loses_nothing_and_leaves_no_key_down(still_game, stop):
    game = still_game
    command = f"record --host {game.host} --dataset d --policy random --video --steps 100000"
    arguments = [sys.executable, "-c", PATIENT_INGEST, *command.split()]
    process = subprocess.Popen(arguments, stderr=subprocess.PIPE)
    until(lambda: journalled() >= 20)
    assert recover() == []
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate(timeout=120)[1]
    until(lambda: not game.machine.keys_down)
    if stop == signal.SIGKILL:
        game.faults.cut_downloads = 1
        run("ingest recover")
        assert next(tables("d"))["video"].to_list() == [None]
        run("ingest recover")
    episodes, _ = tables("d")
    assert episodes["steps"].item() >= 20
    assert episodes["video"].item()
    assert game.service.capture is None


def test_ctrl_c_inside_a_call_leaves_its_channel_behind(still_game):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    with closing(Link(still_game.host)) as link:
        link.stub.GetServerStatus = interrupted
        with pytest.raises(KeyboardInterrupt):
            link.call("GetServerStatus")
        assert link.stub.GetServerStatus is not interrupted
        assert link.call("GetServerStatus").success


def test_a_lost_connection_keeps_the_episode_and_recording_goes_on_if_it_returns(game, monkeypatch):
    def await_server(link, _):
        game.listen()
        really_await(link, 60)

    really_await = Link.await_server
    monkeypatch.setattr(Link, "await_server", await_server)
    monkeypatch.setattr("ranni_ingest.siphon.game.SILENCE_S", 0.3)
    when(game, lambda: journalled() >= 10, game.drop_connections)
    played = record("d", Setup.load(game.host), policy="random", episodes=2, steps=60)
    assert played.outcomes == ["unknown", "timeout"]
    assert played.revision.totals()["episodes"] == 2
    game.drop_connections()
    assert "No Siphon server" in refused(f"ingest record --host {game.host} --dataset d")


def test_a_reset_is_checked_and_a_save_is_backed_up_before_it_is_restored():
    Path("r.toml").write_text(
        (PRESETS / "margit.toml").read_text()
        + "save_file_dir = 'C:\\a\" & calc'\nsave_file_name = 'm.sl2'"
    )
    with StandIn(clock="virtual", faults=Faults(player="absent")) as game:
        setup = Setup.load(game.host, recorder="r.toml", restore_save=True)
        with closing(Game(setup, Rules(), ["move_forward", "attack"])) as live:
            game.faults.failed_entries = 1
            game.world.boss.hp = 0
            live.get_ready(fresh=True)
            assert (game.world.stage, game.world.boss.hp) == ("fight", 4174)
    scripts = [base64.b64decode(x[-1]).decode("utf-16-le") for x in game.service.commands]
    paths = [[base64.b64decode(x).decode() for x in script.split("'")[1::2]] for script in scripts]
    assert paths[0][0] == 'C:\\a" & calc\\ER0000.sl2'
    assert paths[0][1].startswith(paths[0][0] + ".before-")
    assert paths[1] == ['C:\\a" & calc\\m.sl2', paths[0][0]]
    assert "calc" not in str(game.service.commands)


def test_the_doctor_finds_a_lost_lock_on_and_a_wrong_key(game):
    def failed(options=""):
        lines = invoke(f"ingest doctor --host {game.host} {options}")().stdout.splitlines()
        return [line.split("  ")[0] for line in lines if "FAILED" in line]

    assert failed() == []
    game.world.camera.locked_on = False
    Path("k.json").write_text(
        '{"keybinds": {"W": "move_forward", "S": "move_back", "Q": "roll", "B": "lock_on"}}'
    )
    game.machine.move_mouse(300)
    assert failed("--keybinds k.json") == ["reset keys", "lock-on", "dodge key"]
    assert run(f"ingest trace --host {game.host} --seconds 0.3 --json")["samples"] >= 1
    assert "encloses no arena" in refused("features arena trace.json")


@pytest.mark.filterwarnings("ignore:.*render modes")
def test_the_gymnasium_environment_passes_the_checker(still_game):
    with closing(EldenRingEnv(still_game.host, frame_size=(32, 16))) as env:
        check_env(env)


def test_the_gymnasium_environment_keeps_the_hero_inside_and_restores_the_game(game):
    options = {"actions": "move", "attacks": True, "refund_boss_hp": True, "game_speed": 4}
    with closing(EldenRingEnv(game.host, dataset="d", max_steps=400, **options)) as env:
        env.reset()
        assert game.machine.speed == 4
        for _ in range(400):
            observation, reward, _, _, info = env.step(np.array([0, 1, 0, 0, 0, 0], np.int8))
            if info["teleported"]:
                break
        assert reward <= -1.1
        assert observation["sdf_value"] > 0 > env.step(np.zeros(6, np.int8))[0]["sdf_value"]
    assert (game.machine.speed, game.machine.keys_down) == (SPEED, set())
    assert next(tables("d"))["flagged_steps"].item() >= 1


def test_a_server_cannot_write_outside_the_download_folder(tmp_path):
    from types import SimpleNamespace

    from ranni_ingest.siphon.footage import download

    class Chunks(list):
        def cancel(self):
            pass

    link = Link("127.0.0.1:1")  # never called
    for name, size, cause in (("../x", 1, "unexpected file"), ("video.mp4", 2, "only part")):
        chunks = Chunks([SimpleNamespace(filename=name, data=b"1", offset=0, total_size=size)])
        link.stub = SimpleNamespace(DownloadRecording=lambda *_, chunks=chunks, **__: chunks)
        with pytest.raises(RanniError, match=cause):
            download(link, "id", tmp_path / "footage")
    assert not (tmp_path / "footage").exists()


def test_an_episodes_clock_starts_from_its_first_read_however_late(game):
    with closing(Game(Setup.load(game.host), Rules(), ["move_forward"])) as live:
        live.get_ready()
        game.faults.stall_s = 0.6
        first = live.begin(100)
    assert first.step == 0 and first.clock_s < 0.3
