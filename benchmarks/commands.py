"""Every command and its Python call, on a small input and on one `--times` as large."""

import argparse
import contextlib
import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import command_jobs as jobs
import typer.main
from measure import print_records, print_table, run_command, served

from ranni_datasets.ui.console import note
from ranni_models.runtime import start_jax

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from hub_stand_in import Hub

PACKAGES = ("datasets", "ingest", "features", "models", "rl")
GAME_SPEED = 50
Timings = dict[str, tuple[float, int]]  # seconds and peak megabytes


@contextlib.contextmanager
def every_job(folder: Path, scale: int) -> Iterator[list[jobs.Job]]:
    files = partial(SimpleHTTPRequestHandler, directory=str(folder))
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), files) as site,
        served(f"--speed {GAME_SPEED}") as host,
    ):
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield [
            *jobs.dataset_jobs(f"team/{folder.name}"),
            *jobs.video_jobs(f"http://127.0.0.1:{site.server_port}/fight.mp4", scale),
            *jobs.model_jobs(),
            *jobs.training_jobs(scale),
            *jobs.sharing_jobs(f"team/{folder.name}"),
            *jobs.live_jobs(host, scale),
            *jobs.udp_jobs(scale),
        ]
        site.shutdown()


def time_jobs(inputs: Path, name: str, scale: int, *, by_command: bool) -> Timings:
    folder, timings = shutil.copytree(inputs, inputs.with_name(name)), {}
    with every_job(folder, scale) as listed, contextlib.chdir(folder):
        for job in (job for job in listed if job.grows or scale == 1):
            if by_command:
                timing = run_command(folder, *shlex.split(f"{job.name} {job.arguments}"))
            else:
                started_s = time.perf_counter()
                job.call()
                timing = round(time.perf_counter() - started_s, 2), 0
            timings[job.label] = timing
            note(f"== {name}, {job.label}: {timing}")
    return timings


def time_servers(folder: Path) -> list[tuple]:
    from udp_support import virtual_screen

    rows = []
    with virtual_screen() as environment:
        for name, arguments in jobs.SERVERS.items():
            command, *words = f"{name} {arguments}".split()
            line, started_s = [Path(sys.executable).with_name(command), *words], time.perf_counter()
            with subprocess.Popen(line, cwd=folder, env=environment, stderr=subprocess.PIPE) as one:
                assert one.stderr and not one.stderr.readline().startswith(b"Error"), name
                seconds, status = time.perf_counter() - started_s, Path(f"/proc/{one.pid}/status")
                peak_kb = re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]
                rows.append((name, round(seconds, 2), int(peak_kb) // 1024))
                one.terminate()
    return rows


def untimed(timed: set[str]) -> list[str]:
    apps = {package: importlib.import_module(f"ranni_{package}.cli").app for package in PACKAGES}
    groups = {package: typer.main.get_command(app) for package, app in apps.items()}
    commands = (f"{package} {name}" for package, group in groups.items() for name in group.commands)
    return [name for name in commands if not any(x.startswith(name) for x in timed)]


def measure(root: Path, times: int) -> None:
    from command_inputs import write_inputs

    write_inputs(small := root / "small", 1)
    first = time_jobs(small, "first", 1, by_command=True)
    assert not (missing := untimed({*first, *jobs.SERVERS, *jobs.TIMED_ELSEWHERE})), missing
    records = {name: {"Job": name, "Small": x[0], "MB": x[1]} for name, x in first.items()}
    if times:
        write_inputs(large := root / "large", times)
        python = time_jobs(small, "python", 1, by_command=False)
        grown = time_jobs(large, "grown", times, by_command=True)
        grown_python = time_jobs(large, "grown-python", times, by_command=False)
        for name, record in records.items():
            record["Python"] = python[name][0]
            record["Large"], record["Large, MB"] = grown.get(name, (None, None))
            record["Large, Python"] = grown_python.get(name, (None,))[0]
    print_records([records[name] for name in sorted(records)], "Seconds, and peak memory")
    helps = [
        (f"{name} --help", *min(run_command(root, name, "--help") for _ in range(3)))
        for name in PACKAGES
    ]
    servers = time_servers(root / "first") if shutil.which("Xvfb") else []
    print_table(("until ready", "seconds", "MB"), helps + servers, "Starting")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=10, help="0 times only small commands")
    times, hub = parser.parse_args().times, Hub()
    with TemporaryDirectory() as root:
        # Before the Hub's client is imported. The compilation cache starts empty.
        os.environ.update(HF_ENDPOINT=hub.url, HF_TOKEN="hf_stand_in", HF_HOME=f"{root}/hub")
        os.environ.update(HF_HUB_DISABLE_XET="1", XDG_CACHE_HOME=f"{root}/cache")
        start_jax()
        measure(Path(root), times)


if __name__ == "__main__":
    main()
