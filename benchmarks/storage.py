"""Reading our store beside Minari's and Hugging Face's, and our commands on large datasets.

Every timed read starts from files on disk, and all three stores must give the same result.
"""

import argparse
import os
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from measure import median_ms, print_table, run_command

import ranni_datasets as ranni
from ranni_datasets.storage.sequences import SequenceSampler
from ranni_datasets.ui.console import tracked
from ranni_ingest import import_files
from ranni_ingest.files.npz import RANDOM_POLICY_COLUMNS

COLUMNS = list(RANDOM_POLICY_COLUMNS.values())
OBSERVED = [name for name in COLUMNS if name not in ("dodge", "reward", "terminated")]
HIT_COLUMNS = ["boss_anim_id", "damage_taken"]
BATCHES, WINDOWS, WINDOW_STEPS = 20, 256, 32
LARGE_EPISODES = {"reads": 4_500, "commands": 22_500}  # 20 and 100 times the 225 that are public

Arrays = dict[str, np.ndarray]


class Reader(NamedTuple):
    """One store's way to do each job."""

    scan: Callable[[], Arrays]
    count_hits: Callable[[], dict[int, int]]
    sample: Callable[[], list[Arrays]]
    stored_bytes: int


JOBS = {
    "scan": f"Scan {len(COLUMNS)} columns",
    "count_hits": "Hits by animation",
    "sample": f"{BATCHES} batches of windows",
}


def source_episodes(folder: Path | None) -> list[Arrays]:
    if folder is not None:
        return [dict(np.load(path)) for path in sorted(folder.glob("episode_*.npz"))]
    return simulated_arrays(180, seed=0)


def simulated_arrays(count: int, seed: int) -> list[Arrays]:
    from ranni_models.policies.dodge_scripts import scripted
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


def hits_by_animation(steps: pl.LazyFrame) -> dict[int, int]:
    hits = steps.filter(pl.col("damage_taken") > 0).group_by("boss_anim_id").len()
    return dict(hits.collect().rows())


def sample_windows(columns: Arrays, lengths: np.ndarray) -> list[Arrays]:
    """The peers have no sampler of windows, so they get ours, over columns that they load once."""
    before = np.cumsum([0, *(lengths - WINDOW_STEPS + 1)])
    source = SequenceSampler(columns, WINDOW_STEPS, lengths.cumsum() - lengths, before)
    return list(islice(source.batches(WINDOWS, seed=0), BATCHES))


def touched(columns: Arrays) -> Arrays:
    """A memory map costs nothing until it is read, so each scan reads every value."""
    for values in columns.values():
        values.max()
    return columns


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def ranni_reader(workspace: Path) -> Reader:
    def opened() -> ranni.Revision:
        return ranni.open_dataset("d", workspace)

    def scan() -> Arrays:
        table = opened().polars().select(COLUMNS).collect()
        return touched({name: table[name].to_numpy() for name in COLUMNS})

    def sample() -> list[Arrays]:
        options = {"steps": WINDOW_STEPS, "batch_size": WINDOWS, "include_flagged": True}
        return list(islice(opened().windows(COLUMNS, seed=0, **options), BATCHES))

    stored_bytes = sum(file.bytes for file in opened().manifest.files)
    return Reader(scan, lambda: hits_by_animation(opened().polars()), sample, stored_bytes)


def huggingface_reader(revision: ranni.Revision, folder: Path) -> Reader:
    """Memory-mapped Arrow, in large batches. Its NumPy formatter is many times slower."""
    from datasets import config, disable_progress_bars, load_from_disk

    disable_progress_bars()
    config.DEFAULT_MAX_BATCH_SIZE = 1_000_000  # rows in each saved batch
    steps = revision.huggingface(columns=["step", *COLUMNS])
    steps.save_to_disk(folder)

    def opened() -> Any:
        return load_from_disk(folder).data.table

    def arrays(table: Any) -> Arrays:
        return {name: table[name].to_numpy() for name in COLUMNS}

    def count_hits() -> dict[int, int]:
        return hits_by_animation(pl.from_arrow(opened().select(HIT_COLUMNS), rechunk=False).lazy())

    def sample() -> list[Arrays]:
        table = opened()
        starts = np.flatnonzero(table["step"].to_numpy() == 0)
        return sample_windows(arrays(table), np.diff(starts, append=len(table)))

    return Reader(lambda: touched(arrays(opened())), count_hits, sample, folder_bytes(folder))


def write_minari(revision: ranni.Revision) -> None:
    """In HDF5, with the observations as one array, so that an episode takes the fewest reads."""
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


def minari_reader(revision: ranni.Revision, folder: Path) -> Reader:
    """It reads whole episodes only, so each job reads every episode once."""
    os.environ["MINARI_DATASETS_PATH"] = str(folder)
    import minari

    write_minari(revision)

    def load() -> tuple[Arrays, np.ndarray]:
        episodes = list(minari.load_dataset("bench-v0"))
        observed = np.concatenate([episode.observations[:-1] for episode in episodes])
        others = {"dodge": "actions", "reward": "rewards", "terminated": "terminations"}
        columns = dict(zip(OBSERVED, observed.T, strict=True)) | {
            name: np.concatenate([getattr(episode, field) for episode in episodes])
            for name, field in others.items()
        }
        return columns, np.array([len(episode) for episode in episodes])

    def count_hits() -> dict[int, int]:
        columns, _ = load()
        return hits_by_animation(pl.LazyFrame({name: columns[name] for name in HIT_COLUMNS}))

    return Reader(
        lambda: touched(load()[0]),
        count_hits,
        lambda: sample_windows(*load()),
        folder_bytes(folder),
    )


def compare_reads(episodes: list[Arrays], count: int, folder: Path) -> list[list[str]]:
    write_copies(episodes, range(count), folder / "npz")
    revision = import_files(folder / "npz", "d", workspace=folder)
    readers = [
        ranni_reader(folder),
        huggingface_reader(revision, folder / "hf"),
        minari_reader(revision, folder / "minari"),
    ]
    rows = []
    for job, label in JOBS.items():
        timings = [median_ms(getattr(reader, job), budget_s=1) for reader in readers]
        (ours_ms, expected), *peers = timings
        for _, result in peers:
            np.testing.assert_equal(result, expected)
        cells = (f"{ms:,.1f} ({ms / ours_ms:,.2f}x)" for ms, _ in peers)
        rows.append([f"{label}, ms", f"{count:,}", f"{ours_ms:,.1f}", *cells])
    sizes = (f"{reader.stored_bytes / 1e6:,.1f}" for reader in readers)
    return [*rows, ["On disk, MB", f"{count:,}", *sizes]]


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
    parser.add_argument("--only", choices=list(LARGE_EPISODES))
    parser.add_argument("--large", type=int, help="episodes in the large dataset; 0 for none")
    options = parser.parse_args()
    episodes = source_episodes(options.episodes)

    def datasets(part: str) -> Iterator[tuple[int, Path]]:
        large = LARGE_EPISODES[part] if options.large is None else options.large
        for count in filter(None, (len(episodes), large)):
            with TemporaryDirectory() as folder:
                yield count, Path(folder)

    if options.only != "commands":
        rows = [row for dataset in datasets("reads") for row in compare_reads(episodes, *dataset)]
        print_table(["Job", "Episodes", "Ours", "Hugging Face", "Minari"], rows)
    if options.only != "reads":
        for count, folder in datasets("commands"):
            time_commands(episodes, count, folder)
            time_additions(episodes, count, folder)


if __name__ == "__main__":
    main()
