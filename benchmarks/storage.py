"""Our store beside Minari's and Hugging Face's NumPy format, on the same rows in one run."""

import argparse
import os
import warnings
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from measure import median_ms, run_command

import ranni_datasets as ranni
from ranni_datasets.console import print_table, tracked
from ranni_ingest import import_files
from ranni_ingest.npz import RANDOM_POLICY_COLUMNS

COLUMNS = list(RANDOM_POLICY_COLUMNS.values())
OBSERVED = [name for name in COLUMNS if name not in ("dodge", "reward", "terminated")]
WINDOWS, WINDOW_STEPS = 256, 32
LARGE_EPISODES = 22_500  # 100 times the 225 that are public

Arrays = dict[str, np.ndarray]
Jobs = dict[str, Callable[[], Any]]


def source_episodes(folder: Path | None) -> list[Arrays]:
    if folder is not None:
        return [dict(np.load(path)) for path in sorted(folder.glob("episode_*.npz"))]
    return simulated_arrays(180, seed=0)


def simulated_arrays(count: int, seed: int) -> list[Arrays]:
    from ranni_models.scripts import scripted
    from ranni_models.twin.record import simulated_episodes
    from ranni_models.twin.tables import SHIPPED_TWIN, Twin

    return [
        {
            old: np.nan_to_num(one.steps[new].to_numpy())
            for old, new in RANDOM_POLICY_COLUMNS.items()
        }
        for one in simulated_episodes(Twin.load(SHIPPED_TWIN), scripted(0.1), count, seed)
    ]


def write_copies(episodes: list[Arrays], numbers: range, folder: Path) -> None:
    """Copies get new presses and slightly other distances, so that none is a repeat."""
    folder.mkdir()
    for number in tracked(numbers, "Writing .npz files"):
        arrays, rng = dict(episodes[number % len(episodes)]), np.random.default_rng(number)
        if number >= len(episodes):
            steps = len(arrays["actions"])
            arrays["actions"] = np.int32(rng.random(steps) < 0.1)
            arrays["dist_to_boss"] = np.float32(arrays["dist_to_boss"] + rng.random(steps) / 1000)
        np.savez_compressed(folder / f"episode_{number:05}.npz", **arrays)


def hits_by_animation(anim_ids: np.ndarray, damage: np.ndarray) -> Counter:
    return Counter(anim_ids[damage > 0].tolist())


def ranni_jobs(workspace: Path) -> Jobs:
    def scan() -> Arrays:
        table = ranni.open_dataset("d", workspace).polars().select(COLUMNS).collect()
        return {name: table[name].to_numpy() for name in COLUMNS}

    def aggregate() -> Counter:
        steps = ranni.open_dataset("d", workspace).polars().filter(pl.col("damage_taken") > 0)
        return Counter(dict(steps.group_by("boss_anim_id").len().collect().rows()))

    def sampler() -> Any:
        revision = ranni.open_dataset("d", workspace)
        return revision.windows(COLUMNS, steps=WINDOW_STEPS, batch_size=WINDOWS)

    batches = sampler()
    return {
        "scan": scan,
        "aggregate": aggregate,
        "a batch of windows": lambda: next(batches),
        "open, then 20 batches": lambda: list(islice(sampler(), 20)),
    }


def huggingface_jobs(revision: ranni.Revision, folder: Path) -> Jobs:
    from datasets import disable_progress_bars, load_from_disk

    disable_progress_bars()
    revision.huggingface(columns=COLUMNS).save_to_disk(folder)
    rng = np.random.default_rng(0)

    def opened() -> Any:
        return load_from_disk(folder).with_format("numpy")

    def windows(dataset: Any) -> list[Arrays]:
        starts = rng.integers(len(dataset) - WINDOW_STEPS, size=WINDOWS).tolist()
        return [dataset[start : start + WINDOW_STEPS] for start in starts]

    def aggregate() -> Counter:
        return hits_by_animation(
            *opened().select_columns(["boss_anim_id", "damage_taken"])[:].values()
        )

    return peer_jobs(lambda: opened()[:], aggregate, opened, windows)


def minari_jobs(revision: ranni.Revision, folder: Path) -> Jobs:
    os.environ["MINARI_DATASETS_PATH"] = str(folder)
    import minari
    from gymnasium import spaces
    from minari.data_collector import EpisodeBuffer

    def buffer(rows: pl.DataFrame) -> EpisodeBuffer:
        observed = rows.select(OBSERVED).to_numpy().astype(np.float32)
        return EpisodeBuffer(
            observations=np.concatenate([observed, observed[-1:]]),
            actions=rows["dodge"].to_numpy().astype(np.int64),
            rewards=rows["reward"].to_numpy(),
            terminations=rows["terminated"].to_numpy(),
            truncations=rows["truncated"].to_numpy(),
        )

    steps = revision.polars().select("episode_id", "truncated", *COLUMNS).collect()
    with warnings.catch_warnings(action="ignore"):  # about the optional metadata
        minari.create_dataset_from_buffers(
            "bench-v0",
            [buffer(rows) for rows in steps.partition_by("episode_id")],
            observation_space=spaces.Box(-np.inf, np.inf, (len(OBSERVED),)),
            action_space=spaces.Discrete(2),
        )
    rng = np.random.default_rng(0)

    def opened() -> Any:
        return minari.load_dataset("bench-v0")

    def scan() -> np.ndarray:
        return np.concatenate([episode.observations[:-1] for episode in opened()])

    def aggregate() -> Counter:
        rows = scan().T
        return hits_by_animation(
            rows[OBSERVED.index("boss_anim_id")], rows[OBSERVED.index("damage_taken")]
        )

    def windows(dataset: Any) -> list[np.ndarray]:
        episodes = dataset.iterate_episodes(rng.integers(len(dataset), size=WINDOWS))
        return [
            x.observations[rng.integers(len(x) - WINDOW_STEPS) :][:WINDOW_STEPS] for x in episodes
        ]

    return peer_jobs(scan, aggregate, opened, windows)


def peer_jobs(scan: Callable, aggregate: Callable, opened: Callable, windows: Callable) -> Jobs:
    dataset = opened()
    return {
        "scan": scan,
        "aggregate": aggregate,
        "a batch of windows": lambda: windows(dataset),
        "open, then 20 batches": lambda: list(map(windows, [opened()] * 20)),
    }


def compare_reads(folder: Path) -> None:
    revision = ranni.open_dataset("d", folder)
    stores = [
        ranni_jobs(folder),
        minari_jobs(revision, folder / "minari"),
        huggingface_jobs(revision, folder / "hf"),
    ]
    rows = []
    for job in stores[0]:
        (ours, *peers), results = zip(*(median_ms(jobs[job]) for jobs in stores), strict=True)
        assert job != "aggregate" or results[0] == results[1] == results[2]
        rows.append([job, round(ours, 2), *(f"{ms:,.0f} ({ms / ours:,.1f}x)" for ms in peers)])
    print_table(["milliseconds", "ranni", "Minari", "Hugging Face"], rows, "Reading, in Python")


def time_commands(episodes: list[Arrays], count: int, folder: Path) -> None:
    write_copies(episodes, range(count), folder / "npz")
    query = "select boss_anim_id, count(*) from steps where damage_taken > 0 group by 1"
    lines = [
        ("ingest", "import", "npz"),
        ("datasets", "sql", query),
        ("datasets", "check"),
        ("datasets", "view"),
        ("features", "windows"),
        ("models", "train", "world", "--out", "world"),
    ]
    rows = [[" ".join(line[:2]), *run_command(folder, *line, "--dataset", "d")] for line in lines]
    revision = ranni.open_dataset("d", folder)
    stored = sum(file.bytes for file in revision.manifest.files)
    packed = sum(path.stat().st_size for path in (folder / "npz").iterdir())
    title = (
        f"{count:,} episodes, {revision.totals()['steps']:,} steps: "
        f"{stored / 1e6:.1f} MB, {stored / packed:.2f} of the .npz files"
    )
    print_table(["command", "seconds", "peak MB"], rows, title)


def time_additions(episodes: list[Arrays], count: int, folder: Path) -> None:
    write_copies(episodes, range(count, count + 51), folder / "more")
    first, *others = sorted((folder / "more").iterdir())
    by_command_s, _ = run_command(folder, "ingest", "import", first, "--dataset", "d")
    in_python_ms, _ = median_ms(lambda: import_files(others.pop(), "d", workspace=folder))
    print(f"Adding one episode: {by_command_s} s by command, {in_python_ms:.0f} ms in Python")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", nargs="?", type=Path, help="real .npz files; else simulated")
    parser.add_argument("--large", type=int, default=LARGE_EPISODES)
    options = parser.parse_args()
    episodes = source_episodes(options.episodes)
    for count in filter(None, (len(episodes), options.large)):
        with TemporaryDirectory() as folder:
            time_commands(episodes, count, Path(folder))
            compare_reads(Path(folder))
            time_additions(episodes, count, Path(folder))


if __name__ == "__main__":
    main()
