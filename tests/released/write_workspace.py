"""Writes a small simulated workspace, and what it predicts, as OUT.tar.xz.

Run it in a checkout of the release that it stands for, with that checkout's packages and tests on
the path. `format_1.tar.xz` came from e0fee67. An archive is never written again once it is made.

    PYTHONPATH=tests python write_workspace.py OUT
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hub_stand_in import Hub

HUB, OUT = Hub(), Path(sys.argv[1]).resolve()
os.chdir(tempfile.mkdtemp())
os.environ.update(HF_ENDPOINT=HUB.url, HF_HOME=tempfile.mkdtemp(), HF_TOKEN="stand-in")
os.environ.update(HF_HUB_DISABLE_XET="1", HF_HUB_DISABLE_TELEMETRY="1")

SMALL_PPO = "num_envs=64 hidden_sizes=[16,16] initial_key_prob=0.5"
SMALL_FIT = "updates=20 width=8"
SMALL_FRAMES = f"{SMALL_FIT} frame_size=[16,16] batch_windows=2 learning_rate=0.05"
UDP = "udp_demo=true encoder=dino image_size=28 udp_timeout_s=20 episode_steps=20 num_steps=32"


def command(line, settings=""):
    from support import run

    print(line, flush=True)
    return run(line + "".join(f" --set {x}" for x in settings.split()))


def kill_when(line, ready):
    from support import BIN

    program, *words = line.split()
    process = subprocess.Popen([BIN / program, *words])
    while not ready():
        assert process.poll() is None
        time.sleep(0.02)
    process.kill()
    process.wait()


def write_datasets():
    from bouts import episodes_of, played
    from ranni_models.fight_scripts import fighter
    from ranni_models.scripts import scripted
    from ranni_models.twin.bout import surroundings_of

    from ranni_datasets import add_episodes
    from ranni_models.twin.record import simulated_episodes
    from ranni_models.twin.tables import SHIPPED_TWIN, Twin

    twin = Twin.load(SHIPPED_TWIN)
    add_episodes("sim", simulated_episodes(twin, scripted(0.1), 2, seed=0), message="First")
    command("datasets tag first --dataset sim")
    add_episodes("sim", simulated_episodes(twin, scripted(0.1), 14, seed=1), message="Second")
    script = fighter(surroundings_of(twin), 9, key_prob=0.3, attack_below=0.3)
    add_episodes("fights", episodes_of(played(twin, script, 4, 128), video=True), message="Add")
    clips = episodes_of(played(twin, script, 4, 128, seed=1), video=True, memory=False)
    add_episodes("clips", clips, message="Add")
    command("datasets pin --dataset fights")
    for name in ("sim", "fights"):
        command(f"datasets push --dataset {name} --repo ranni/{name}")
        for commit, files in HUB.repos[f"ranni/{name}"].commits.items():
            folder = Path("hub", name, f"{len([*Path('hub', name).glob('*')])}-{commit}")
            for path, content in files.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)


def write_models_and_runs():
    from udp_support import write_dino

    write_dino(Path("dino"))
    command("models train twin --dataset sim --out models/twin")
    command("models train world --dataset sim --out models/world", f"{SMALL_FIT} members=2")
    command("models train rudder --dataset sim --out models/rudder", SMALL_FIT)
    command("models train clone --dataset fights --out models/clone", f"{SMALL_FRAMES} inputs=both")
    command("models train clone --dataset sim --out models/dodge-clone", SMALL_FIT)
    command("models train vision --dataset fights --out models/vision", SMALL_FRAMES)
    command("rl train --dataset sim --out runs/dodge --total-timesteps 200000", SMALL_PPO)
    command("rl eval runs/dodge --no-world")
    for task in ("move", "fight"):
        line = f"rl train --task {task} --dataset sim --out runs/{task} --total-timesteps 400000"
        command(line, f"{SMALL_PPO} dodge_penalty=0 ent_coef=1 anneal_ent=false")
    command("rl train --task duel --out runs/duel --total-timesteps 8192", SMALL_PPO)
    command("rl train --task udp --record rooms --out runs/udp --total-timesteps 128", UDP)
    command("models embed --dataset rooms --encoder dino --image-size 28")
    command("models train foresight --dataset rooms --out models/foresight", f"{SMALL_FIT} depth=2")
    settings = "rules.max_ticks=300 neat.max_hidden=2 hall_size=2"
    command("rl evolve --out runs/evolution --population 12 --generations 2", settings)


def interrupt_a_run_and_a_recording():
    from ranni_rl import StandIn

    settings = f"{SMALL_PPO} rudder_model=models/rudder world_model=models/world".split()
    kill_when(
        "rl train --dataset sim --out runs/unfinished --total-timesteps 120000 "
        + " ".join(f"--set {x}" for x in settings),
        Path("runs/unfinished/checkpoint.safetensors").exists,
    )
    with StandIn() as game:
        kill_when(
            f"ingest record --host {game.host} --dataset live --policy random",
            lambda: sum(x.read_text().count("\n") for x in Path().rglob("rows.jsonl")) >= 40,
        )


def main():
    from predictions import PREDICTIONS

    from ranni_models.runtime import start_jax

    start_jax()
    write_datasets()
    write_models_and_runs()
    interrupt_a_run_and_a_recording()
    for path in Path().rglob("*.json"):  # An encoder's folder is recorded in full.
        path.write_text(path.read_text().replace(json.dumps(str(Path("dino").resolve())), '"dino"'))
    written, expected = Path.cwd(), Path("expected").resolve()
    expected.mkdir()
    os.chdir(shutil.copytree(written, Path(tempfile.mkdtemp(), "copy")))
    for name, predict in PREDICTIONS.items():
        predict().write_parquet(expected / f"{name}.parquet")
    shutil.make_archive(OUT, "xztar", written, owner="nobody", group="nogroup")


main()
