"""E3B, and playing, recording and learning a game over UDP."""

import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import BIN, refused, run
from udp_support import Ledger, running, until, untrained_foresight, write_dino
from udp_support import in_lockstep as in_lockstep
from udp_support import quick_compiling as quick_compiling

from ranni_datasets import RanniError, open_dataset
from ranni_datasets.util.frames import read_frames
from ranni_ingest.udp.rooms import Rooms
from ranni_models import FrameEncoder
from ranni_rl import Run, play_udp, train
from ranni_rl.tasks.udp.e3b import E3b
from ranni_rl.tasks.udp.observations import RunningStats

TINY = {"encoder": "dino", "image_size": 28, "udp_timeout_s": 20, "episode_steps": 20}
DEMO = " ".join(f"--set {key}={value}" for key, value in (TINY | {"udp_demo": True}).items())


@pytest.fixture(autouse=True)
def dino(workspace):
    write_dino(workspace / "dino")


def test_e3b_agrees_with_inverting_the_matrix_each_step():
    rng = np.random.default_rng(0)
    sights = np.float32(rng.normal(size=48) + 0.05 * rng.normal(size=(30, 48)))
    e3b, covariance = E3b(48, ridge=0.1), 0.1 * np.eye(48)
    for features in sights[rng.integers(30, size=1000)].astype(float):
        expected = features @ np.linalg.inv(covariance) @ features
        assert e3b.bonus(features) == pytest.approx(expected, rel=1e-6)
        e3b.remember(features)
        covariance += np.outer(features, features)


def test_observations_are_scaled_by_all_embeddings_so_far():
    embeddings, moments = 3 + np.random.default_rng(0).normal(size=(50, 4)), RunningStats.zeros(4)
    for embedding in embeddings:
        moments = moments.including(embedding)
    expected = (embeddings[0] - embeddings.mean(axis=0)) / embeddings.var(axis=0).mean() ** 0.5
    np.testing.assert_allclose(moments.observation(embeddings[0], 2).features, expected, atol=1e-5)


def assert_replays(revision):
    """Each row's frame is exactly what the recorded actions before it lead to."""
    steps = revision.polars().collect().drop_nulls("video_time_s")
    for (id,), rows in steps.group_by("episode_id"):
        game, frames = Rooms(), read_frames(revision.video(id), rows["video_time_s"], 220, 220)
        for frame, (action,) in zip(frames, rows["actions"], strict=True):
            assert (frame == game.frame()).all()
            game.press(action)
    return len(steps)


def test_random_play_prints_each_term_and_records_every_step():
    header, *lines, _ = run(f"rl udp-play {DEMO} --steps 30 --record demo --seed 0").splitlines()
    assert header.split() == ["step", "action", "reward", "e3b_bonus", "model_bonus", "total"]
    revision = open_dataset("demo")
    steps = revision.polars().collect()
    assert sorted(steps["e3b_bonus"]) == pytest.approx(
        sorted(float(line.split()[3]) for line in lines), abs=1e-4
    )
    assert steps["model_bonus"].is_null().all() and (steps["reward"] == 0).all()
    assert steps["action_prob"].to_list() == pytest.approx([1 / 7] * 30)
    assert revision.arrow("episodes")["source"].to_pylist() == ["simulated"] * 2
    assert assert_replays(revision) == 30
    run("datasets check --dataset demo")


def test_a_killed_recording_is_recovered(workspace):
    line = f"udp-play {DEMO} --set episode_steps=100000 --set udp_step_hz=200 --record demo"
    with subprocess.Popen([BIN / "rl", *line.split()], stdout=subprocess.DEVNULL) as player:
        try:
            journal = until(lambda: next(workspace.glob(".ranni/journals/*/rows.jsonl"), None))
            until(lambda: journal.read_text().count("\n") > 80)
        finally:
            player.kill()
    played = journal.read_text().count("\n")
    assert run("ingest recover --json")[0]["steps"] == played
    assert assert_replays(open_dataset("demo")) > 40


def test_terms_are_weighted_apart_and_a_lost_reward_is_stored_as_null(in_lockstep):
    untrained_foresight(Path("model"), FrameEncoder("dino", 28), width=4, depth=1)
    weights = {"extrinsic_weight": 2, "e3b_weight": 3, "foresight_weight": -10}
    settings = TINY | weights | {"foresight_model": "model"}
    game, steps, shown = Rooms(), [], []
    server = Ledger(lambda message: "lost reply" if server.heard[-2:] == [b"3", b"GET"] else None)

    def frames():
        game.press(["up", "left", "down", "right"][len(steps) % 4])
        shown.append(game.frame())
        return shown[-1]

    with running(in_lockstep(server)) as host:
        where = {"host": host, "frames": frames, "record": "lossy"}
        play_udp(None, settings, steps=8, seed=1, on_step=steps.append, **where)
        with pytest.raises(RanniError, match="other embeddings"):
            play_udp(None, settings | {"image_size": 42}, steps=1, **where)
    for x in steps:
        assert x.total == pytest.approx(2 * (x.reward or 0) + 3 * x.e3b_bonus - 10 * x.model_bonus)
    sights = [x / np.linalg.norm(x) for x in map(FrameEncoder("dino", 28), shown[1:10])]
    changes = [1 - last @ now for last, now in pairwise(sights)]
    assert [x.model_bonus for x in steps] == pytest.approx(changes, abs=1e-6) and max(
        changes
    ) > 1e-5
    stored = open_dataset("lossy").polars().collect()
    assert stored["reward"].to_list() == [x.reward for x in steps]
    lost = stored.filter(pl.col("actions").list.contains("right"))
    assert set(lost["reward"]) == {None} and lost["flags"].to_list()[0] == ["missed_step"]


@pytest.mark.slow
def test_training_pauses_stops_resumes_and_learns(monkeypatch):
    settings = TINY | {"task": "udp", "total_timesteps": 1024, "num_steps": 32, "save_freq": 1}
    settings |= {"e3b_weight": 0, "gamma": 0, "learning_rate": 0.02, "episode_steps": 500}
    settings |= {"hidden_sizes": [8], "lstm_sizes": [4]}
    frame, server, while_paused = Rooms().frame(), Ledger(), []

    def resume(message):
        while_paused.append(len(server.heard))
        run("rl resume run")

    monkeypatch.setattr("ranni_rl.tasks.udp.pause.note", resume)

    def frames():
        if len(server.heard) == 202:
            run("rl pause run")
        if len(server.heard) == 404:
            raise RanniError("The camera was unplugged.")
        return frame

    with running(server) as host:
        with pytest.raises(RanniError, match="unplugged"):
            train(None, "run", settings, host=host, setup=frames, record="played")
        assert while_paused == [202, 202] and server.heard[202] == b"RESET"
        assert sorted(open_dataset("played").arrow("episodes")["steps"].to_pylist()) == [99, 100]
        stopped = Run.open("run").metrics()
        metrics = train(None, "run", host=host, setup=lambda: frame).metrics()
        played = play_udp("run", steps=20, host=host, frames=lambda: frame, seed=0)
    assert metrics[: len(stopped)] == stopped != [] and len(metrics) == 32
    assert played.episodes[0]["extrinsic"] > 5 * 20  # Action n pays n, so random play earns 3.
    extrinsic, *_ = run("rl eval run --json")["measures"]
    assert extrinsic["value"] > extrinsic["baseline"]


def test_mistakes_are_named():
    assert "starts its own game" in refused(f"rl udp-play {DEMO} --set udp_reward_port=1")
    assert "num_envs must be 1" in refused("rl train --task udp --set num_envs=2 --out run")
    assert "holds no run" in refused("rl pause run")
