"""Each command that reads recordings, and its Python call, on a small dataset and a large one.

The baseline for growth is the job's own: the large dataset has `--times` the steps.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import run_command

import ranni_datasets as datasets
import ranni_features as features
import ranni_models as models
import ranni_rl as rl
from ranni_datasets.console import note, print_table
from ranni_models.runtime import start_jax
from ranni_models.scripts import scripted
from ranni_models.twin.record import simulated_episodes
from ranni_models.twin.tables import SHIPPED_TWIN, Twin

SMALL_EPISODES = 100
HITS = "select boss_anim_id, count(*) from steps where damage_taken > 0 group by 1"


def jobs(folder: Path, data: datasets.Revision) -> list[tuple]:
    run, out = folder / "run", folder / f"out-{data.name}"
    return [
        (["datasets", "sql", HITS], lambda: datasets.query(HITS, data)),
        (["datasets", "show"], lambda: datasets.summarise(data)),
        (["datasets", "check"], lambda: datasets.check(data)),
        (
            ["datasets", "export", "--out", f"{out}-1"],
            lambda: datasets.export_dataset(data, f"{out}-2"),
        ),
        (["features", "moves"], lambda: features.move_list(data)),
        (["features", "windows"], lambda: features.dodge_windows(data)),
        (["features", "openings"], lambda: features.openings(data)),
        (["features", "coach"], lambda: features.coach(data)),
        (["models", "train", "twin", "--out", out], lambda: models.train_twin(data)),
        (["rl", "predict", run, "--out", f"{out}.parquet"], lambda: rl.predict(run, data)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=50)
    times = parser.parse_args().times
    start_jax()
    results: dict[str, list[str]] = {}
    with TemporaryDirectory() as name:
        folder, twin = Path(name), Twin.load(SHIPPED_TWIN)
        for command in ("datasets", "ingest", "features", "models", "rl"):
            seconds, megabytes = min(run_command(folder, command, "--help") for _ in range(3))
            results[f"{command} --help"] = [f"{seconds} s, {megabytes} MB", "", "", ""]
        for dataset, batches in (("small", 1), ("large", times)):
            episodes = (
                x
                for seed in range(batches)
                for x in simulated_episodes(twin, scripted(0.1), SMALL_EPISODES, seed)
            )
            data = datasets.add_episodes(dataset, episodes, message="", workspace=folder)
            if dataset == "small":
                rl.train(data, folder / "run", {"total_timesteps": 1})
            for line, call in jobs(folder, data):
                seconds, megabytes = run_command(folder, *line, "--dataset", dataset)
                started_s = time.perf_counter()
                call()
                cells = [f"{seconds} s, {megabytes} MB", f"{time.perf_counter() - started_s:.2f} s"]
                results.setdefault(" ".join(line[: 2 + (line[1] == "train")]), []).extend(cells)
                note(f"{line[:2]} on {dataset}: {cells}")
    header = ["job", "small: command", "Python", "large: command", "Python"]
    title = f"{SMALL_EPISODES:,} and {SMALL_EPISODES * times:,} simulated episodes"
    print_table(header, [[job, *cells] for job, cells in results.items()], title)


if __name__ == "__main__":
    main()
