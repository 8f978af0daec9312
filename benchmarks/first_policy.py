"""From recordings to a judged policy, from an empty compilation cache, beside version 0.1.0.

That version is taken from git, and draws with matplotlib, which the `bench` extra installs.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import print_records

from ranni_datasets.ui.console import with_interval
from ranni_models.evaluation.in_twin import TwinEvaluator
from ranni_rl.tasks.boss.run import BossRun

RELEASED = "e0fee67"
PACKAGES = ("datasets", "ingest", "features", "models", "rl")
ROOT = Path(__file__).parents[1]


class Version:
    def __init__(self, source: Path, workspace: Path, episodes: Path) -> None:
        self.workspace, self._path = workspace, os.pathsep.join(str(source / x) for x in PACKAGES)
        workspace.mkdir()
        (workspace / "catalog.yaml").touch()
        subprocess.run([sys.executable, "-m", "compileall", "-q", *(source / x for x in PACKAGES)])
        self.seconds("import", "ingest", "import", episodes.resolve(), "--dataset", "margit")

    def seconds(self, cache: str, command: str, *arguments: object) -> float:
        """Commands that name the same `cache` share their compiled programs."""
        own = {"PYTHONPATH": self._path, "XDG_CACHE_HOME": str(self.workspace / "cache" / cache)}
        line = [Path(sys.executable).with_name(command), *map(str, arguments), "--json"]
        started_s = time.perf_counter()
        self.output = json.loads(
            subprocess.check_output(line, cwd=self.workspace, env=os.environ | own)
        )
        return time.perf_counter() - started_s

    def train(self, name: str, *options: object) -> float:
        return self.seconds(name, "rl", "train", "--dataset", "margit", "--out", name, *options)


def twin_hits(folder: Path) -> float:
    """Both versions' policies are scored by today's code, on the same draws."""
    run = BossRun.open(folder)
    return TwinEvaluator(run.twin, 0.1, seed=0).score(run.policy).hits_per_1000


def side_by_side(versions: dict[str, Version], seeds: int) -> None:
    times_s = {name: [] for name in versions}
    for seed in range(seeds):
        for name, version in versions.items():
            times_s[name].append(version.train(f"run-{seed}", "--seed", seed))
    medians_s = {name: statistics.median(x) for name, x in times_s.items()}
    records = [
        {
            "Version": name,
            "Seconds": f"{medians_s[name]:.1f}",
            "Speed-up": f"{medians_s[RELEASED] / medians_s[name]:.2f}",
            "Hits per 1,000 in the twin, by seed": ", ".join(
                f"{twin_hits(version.workspace / f'run-{seed}'):.2f}" for seed in range(seeds)
            ),
        }
        for name, version in versions.items()
    ]
    print_records(records, "rl train")


def what_follows(version: Version) -> None:
    seconds = {
        "`rl train`": version.train("first"),
        "`rl eval`": version.seconds("first", "rl", "eval", "first"),
        "`rl train --seeds 5`": version.train("five", "--seeds", 5),
        "`rl eval --cross-validate`": version.seconds(
            "first", "rl", "eval", "first", "--cross-validate"
        ),
    }
    print_records([{"Command": name, "Seconds": f"{x:.1f}"} for name, x in seconds.items()])
    real = version.output["real"]
    print("Over five folds:", with_interval(real["hits_per_1000"], real["hits_interval"], 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", type=Path, help="real .npz episodes of random play")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        scratch = Path(name)
        subprocess.check_call(["git", "archive", "-o", scratch / "old.tar", RELEASED], cwd=ROOT)
        with tarfile.open(scratch / "old.tar") as archive:
            archive.extractall(scratch / "old")
        sources = {RELEASED: scratch / "old", "This": ROOT}
        versions = {x: Version(at, scratch / x, options.episodes) for x, at in sources.items()}
        side_by_side(versions, options.seeds)
        what_follows(versions["This"])


if __name__ == "__main__":
    main()
