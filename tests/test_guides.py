"""The guides' commands, run as processes and in order, against stand-ins and on small budgets."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from bouts import episodes_of, played
from footage import FRAMES, write_footage
from support import BIN, ROOT, guide_lines, write_npz
from udp_support import virtual_screen, write_dino
from wandering import wander

import ranni_datasets as api
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.policies.fight_scripts import windows_and_openings
from ranni_models.twin.encoder_params import encoder_params
from ranni_models.twin.record import simulated_episodes
from ranni_rl import StandIn, train

TINY_DINO = "--set encoder=dino --set image_size=28"
# Added to the lines that match, so that each ends soon.
BUDGETS = {
    r"rl train (?!.*(--host|udp))": "--total-timesteps 65536",
    r"rl train .*--host": "--total-timesteps 512",
    r"rl train .*udp_demo": f"--total-timesteps 2048 {TINY_DINO}",
    r"rl train .*udp_frames": f"--total-timesteps 128 {TINY_DINO}",
    r"rl udp-play": TINY_DINO,
    r"rl play|ingest record": "--steps 300",
    r"rl evolve": "--population 20 --generations 2",
    r"ingest trace": "--seconds 1",
    r"models embed": "--encoder dino --image-size 28",
    r"models train (world|rudder|clone|foresight)": "--set updates=20",
    r"models train vision": "--set updates=400",
}
PRESS_F9 = (
    "from pynput import keyboard as k; import time; k.Controller().tap(k.Key.f9); time.sleep(1)"
)


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def follow(page, swaps=None, options=None, environment=None):
    """`swaps` replace text, and `options` are added as `BUDGETS` are."""
    with ExitStack() as stack:
        for line in guide_lines(page):
            for old, new in (swaps or {}).items():
                line = line.replace(old, new)
            if "--search" in line:  # Only YouTube itself could answer that.
                continue
            words = shlex.split(line.removesuffix(" &"), comments=True)
            for pattern, more in [*BUDGETS.items(), *(options or {}).items()]:
                words += more.split() if re.match(pattern, line) else []
            process = subprocess.Popen(
                [BIN / words[0], *words[1:]],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                env=environment,
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            if line.endswith("&") or line.startswith("rl serve") or "--rank 0" in line:
                assert "Error" not in process.stdout.readline(), line
                if "--rank" in line:
                    stack.callback(finishes, process, line)
            else:
                finishes(process, line, environment)


def finishes(process, line, environment=None):
    said = ""
    for text in process.stdout:
        said += text
        if "press f9" in text:
            subprocess.run([sys.executable, "-c", PRESS_F9], env=environment, check=True)
    assert process.wait() == 0, f"{line}\n{said}"


def playing_on(host):
    return {r"rl play|ingest (doctor|record|trace)": f"--host {host}"}


def add_random_play(name, twin, count, seed=0, workspace=None):
    episodes = simulated_episodes(twin, scripted(0.1), count, seed)
    return api.add_episodes(name, episodes, message="", workspace=workspace)


@pytest.fixture(scope="module")
def first_run(shipped_twin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guides")
    margit = add_random_play("margit", shipped_twin, 30, workspace=folder)
    train(margit, folder / "runs/first", {"total_timesteps": 65_536})
    return folder


@pytest.fixture
def after_the_readme(first_run, workspace):
    shutil.copytree(first_run, workspace, dirs_exist_ok=True)


@pytest.fixture
def stand_in():
    with StandIn(speed=20) as game:
        yield game


def test_every_guide_with_commands_is_followed():
    pages = [path.stem for path in ROOT.glob("docs/*.md") if guide_lines(path.stem)]
    assert [page for page in pages if f"test_{page.replace('-', '_')}" not in globals()] == []


def test_import():
    write_npz("recordings/episode_0000.npz", 0)
    follow("import", {"PATH...": "recordings"})
    assert api.open_dataset("NAME").totals()["steps"] == 400


@pytest.mark.slow
def test_hub(after_the_readme, hub):
    follow("hub")
    assert hub.repos["OWNER/margit"].private and hub.models["OWNER/dodger"].private
    assert Path("runs/mine/policy.safetensors").exists()


@pytest.mark.slow
def test_experiments(after_the_readme):
    follow("experiments", options={"rl sweep": "--total-timesteps 65536"})
    assert len(list(Path("runs/rates").rglob("policy.safetensors"))) == 4
    assert Path("runs/first/wandb.json").exists()


@pytest.mark.slow
def test_videos(shared):
    for name, pause_s in (("fight.mkv", 1), ("recordings/other.mp4", 2), ("site/watch.mp4", 3)):
        Path(name).parent.mkdir(exist_ok=True)
        write_footage(name, [("explore_2", pause_s), ("sentinel_1", 3), ("died_margit", 2)])
    shutil.copy(FRAMES / "sentinel_1.jpg", "screenshot.png")
    files = partial(SimpleHTTPRequestHandler, directory="site")
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        link = f"http://127.0.0.1:{site.server_port}/watch.mp4"
        follow("videos", {"https://www.youtube.com/watch?v=ID": link, "1:30": "2", "2:05": "5"})
        site.shutdown()
    assert api.query("select outcome from episodes", "videos") == [{"outcome": "died"}] * 3


@pytest.mark.slow
def test_live(after_the_readme, hub):
    turns = np.linspace(0, 2 * np.pi, 100)
    walk = [{"global_x": 20 * np.cos(x), "global_y": 20 * np.sin(x)} for x in turns]
    Path("walk.json").write_text(json.dumps({"player_path": walk}))  # The stand-in's hero waits.
    port = free_port()
    swaps = {"50051": str(port), "--speed 5": "--speed 4", "arena trace.json": "arena walk.json"}
    follow("live", swaps, playing_on(f"127.0.0.1:{port}"))
    totals = {row["dataset"]: row["episodes"] for row in api.list_datasets()}
    assert (totals["rehearsal"], totals["rehearsal-live"], totals["margit"]) == (20, 1, 50)
    assert "team/margit" in hub.repos and Path("runs/tuned/policy.safetensors").exists()


@pytest.mark.slow
def test_stand_in():
    port = free_port()
    follow(
        "stand-in", {"50051": str(port), "--speed 5": "--speed 20"}, playing_on(f"127.0.0.1:{port}")
    )
    assert api.query("select boss, source from episodes", "bell") == [
        {"boss": "bellwarden", "source": "simulated"}
    ]


@pytest.mark.slow
def test_training(after_the_readme):
    shutil.rmtree("runs")
    Path("mine.yaml").write_text("hidden_sizes: [32, 32]\n")
    follow("training", {"10.0.0.1:50100": f"127.0.0.1:{free_port()}"})
    assert len(list(Path("runs").rglob("policy.safetensors"))) == 7


@pytest.mark.slow
def test_verdict(after_the_readme, shipped_twin):
    add_random_play("other", shipped_twin, 5, seed=1)
    follow("verdict")
    assert "Estimated from 5 unseen" in Path("runs/first/report.html").read_text()


@pytest.mark.slow
def test_twin(after_the_readme):
    follow("twin")
    assert Path("twins/margit/strikes.csv").exists()


@pytest.mark.slow
def test_models(after_the_readme):
    follow("models", {"episode_0003.npz": "twin-seed0-3"})
    assert all(map(os.path.exists, ("world/report.html", "predictions.parquet", "credit.html")))


@pytest.mark.slow
def test_features(after_the_readme):
    follow("features", {"--player me": "--player margit"})
    assert Path("margit.html").exists()


@pytest.mark.slow
def test_viewer(after_the_readme):
    follow("viewer", {"outcome = 'died' and hits > 20": "hits > 20"})
    assert Path("deaths.html").exists()


def follow_a_short_campaign():
    swaps = {"50051": str(port := free_port()), "--game-hours 2": "--game-hours 0.12"}
    options = {"rl campaign": "--set total_timesteps=65536", "rl play": f"--host 127.0.0.1:{port}"}
    follow("campaign", swaps, options)


@pytest.mark.slow
def test_campaign():
    follow_a_short_campaign()
    assert Path("campaigns/margit/report.html").exists()


@pytest.mark.slow
def test_spatial_twin():
    follow_a_short_campaign()
    wander(Path.cwd(), "margit-margit", 15, 300, seed=1)  # Some of these fall in the test fold.
    follow("spatial-twin")
    assert Path("runs/spatial/report.html").exists()


@pytest.mark.slow
def test_fight(after_the_readme, stand_in):
    follow("fight", options=playing_on(stand_in.host))
    assert api.open_dataset("margit-live").totals()["episodes"] == 3


@pytest.mark.slow
def test_cloning(after_the_readme, shipped_twin, stand_in):
    player = windows_and_openings(encoder_params(shipped_twin), 9, attacks=False)
    for seed, (name, memory) in enumerate((("mine", True), ("clips", False))):
        trace = played(shipped_twin, player, 16, 384, seed)
        api.add_episodes(name, episodes_of(trace, video=True, memory=memory), message="")
    follow("cloning", options=playing_on(stand_in.host))
    assert api.query("select count(boss_anim_id) as labels from steps", "clips")[0]["labels"] > 3000


@pytest.mark.slow
def test_duel():
    follow("duel")
    assert next(Path("runs/duel").rglob("replay.html")) and Path("runs/margit/report.html").exists()


@pytest.mark.slow
def test_udp():
    write_dino(Path("dino"))
    port = free_port(socket.SOCK_DGRAM)
    options = {
        r"ingest udp-server": f"--port {port}",
        r"rl .*udp_frames": f"--host 127.0.0.1:{port}",
    }
    with virtual_screen() as environment:
        follow("udp", options=options, environment=environment)
    assert Path("foresight/rooms/model.json").exists()
    assert Path("runs/window/policy.safetensors").exists()
