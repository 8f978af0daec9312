"""Small made-up recordings, and running commands as a user does."""

import ctypes
import importlib
import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from ranni_datasets import add_episodes, build_episode, open_dataset

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
PACKAGES = ("datasets", "ingest", "features", "models", "rl")
SMALL_RUN = {"total_timesteps": 1_200_000, "save_freq": 2}
BIN = Path(sys.executable).parent
WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")


def not_on_windows(lacking):
    return pytest.mark.skipif(WINDOWS, reason=f"Windows has no {lacking}")


needs_duckdb_patterns = pytest.mark.skipif(WINE, reason="Wine fails on DuckDB's file patterns")


def needs_jax():
    if WINE:
        pytest.skip("Wine crashes on code that JAX compiles")


def real(folder):
    """A folder of other people's files. A reader may have any of them, or none."""
    if not (SHARED / folder).exists():
        pytest.skip(f"needs ../shared/data/{folder}: see CONTRIBUTING.md")
    return SHARED / folder


def program(name):
    """A command's start, for a subprocess. It needs no installed script."""
    return [sys.executable, "-c", f"from ranni_{name}.cli import app; app()"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def guide_lines(guide):
    """Those of our own commands."""
    lines = (line for block in blocks(f"docs/{guide}.md", "sh") for line in block.splitlines())
    return [line for line in lines if line.partition(" ")[0] in PACKAGES]


def invoke(line):
    command, *arguments = shlex.split(line)
    app = importlib.import_module(f"ranni_{command}.cli").app
    return lambda stdin=None: CliRunner().invoke(app, arguments, stdin, catch_exceptions=False)


def run(line, stdin=None):
    result = invoke(line)(stdin)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in line else result.stdout


def refused(line):
    result = invoke(line)()
    assert result.exit_code != 0, result.output
    return result.stderr


def columns(seed, steps=60, dodge_prob=0.1):
    rng = np.random.default_rng(seed)
    damage = 110.0 * (rng.random(steps) < 0.05)
    return {
        "boss_anim_id": 2003000 + np.arange(steps) // 15 % 4,
        "hero_anim_id": rng.choice([10020100, 27100], steps),
        "dist_to_boss": rng.uniform(1.4, 4, steps).astype(np.float32),
        "hero_hp": 2100 - np.append(0, damage[:-1]),
        "boss_hp": np.full(steps, 4174),
        "dodge": rng.random(steps) < dodge_prob,
        "damage_taken": damage,
    }


def episode(seed, steps=60, changes=None, **details):
    details = {
        "source": "test",
        "source_name": f"e{seed}",
        "boss": "margit",
        "step_hz": 9,
    } | details
    return build_episode(columns(seed, steps) | (changes or {}), **details)


def add(name, *seeds, workspace=None, **details):
    episodes = [episode(seed, **details) for seed in seeds]
    return add_episodes(name, episodes, message="Add", workspace=workspace)


def names(dataset, workspace=None):
    return sorted(open_dataset(dataset, workspace).arrow("episodes")["source_name"].to_pylist())


def write_npz(path, seed, steps=400, dodge_prob=0.1, **changes):
    """A random-policy episode as Project Ranni saves it."""
    ours = columns(seed, steps, dodge_prob)
    arrays = {
        "boss_anim_id": ours["boss_anim_id"].astype(np.int32),
        "elapsed_frames": np.arange(steps, dtype=np.int32) % 15,
        "hero_anim_id": ours["hero_anim_id"].astype(np.int32),
        "hero_hp": ours["hero_hp"].astype(np.int32),
        "npc_hp": ours["boss_hp"].astype(np.int32),
        "actions": ours["dodge"].astype(np.int32),
        "dist_to_boss": ours["dist_to_boss"],
        "rewards": np.float32(-2 * (ours["damage_taken"] > 0) - 0.5 * ours["dodge"]),
        "damage_taken": np.float32(ours["damage_taken"]),
        "dones": np.zeros(steps, bool),
    } | changes
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, **arrays)
    return arrays


def write_video(path, times_ms):
    """Frame i is a flat grey of 10 i, shown at the given time."""
    from fractions import Fraction

    import av

    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("libx264", width=64, height=48, pix_fmt="yuv420p")
        stream.time_base = stream.cctx.time_base = Fraction(1, 1000)
        for index, time_ms in enumerate(times_ms):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 10 * index, np.uint8))
            frame.pts, frame.time_base = time_ms, stream.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def flip_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
