"""An evolution's folder, OUT/fitness-VERSION/run-N, and the dataset of its games.

A generation writes its games and its progress, and then the checkpoint, which commits it.
Games wait in the folder until there are enough for a revision.
"""

import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ranni_datasets.catalog import read_catalog
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import open_dataset
from ranni_datasets.storage.store import Store, Workspace
from ranni_datasets.util.files import (
    Document,
    format_version,
    json_line,
    read_json_lines,
    replacing,
    write_bytes,
)
from ranni_datasets.writer import add_episodes
from ranni_models.artifacts.checkpoint import load_tree, save_tree
from ranni_rl.duel.config import EvolveConfig
from ranni_rl.duel.games import TABLE, as_episodes
from ranni_rl.duel.generation import SideState, initial_sides
from ranni_rl.duel.rules import Side

CARD = "evolution.json"
CHECKPOINT = "populations.safetensors"
PROGRESS = "generations.jsonl"
WAITING = "waiting"
MAX_WAITING_GENERATIONS, MAX_WAITING_BYTES = 32, 2**24


class EvolutionCard(Document):
    format_version: int = format_version(1)
    run_id: str
    created: datetime
    dataset: str
    config: EvolveConfig


class Checkpoint(NamedTuple):
    generation: Any  # the last one played
    camps: dict[Side, SideState]  # its name is a key of stored checkpoints


@dataclass(frozen=True)
class EvolutionRun:
    folder: Path
    card: EvolutionCard
    workspace: Workspace = None

    @classmethod
    def latest(cls, out: Path, version: str = "*", workspace: Workspace = None) -> Self | None:
        """`out` may also be one run's own folder."""
        paths = [*out.glob(CARD), *out.glob(f"fitness-{version}/run-*/{CARD}")]
        runs = [cls(path.parent, EvolutionCard.load(path), workspace) for path in paths]
        return max(runs, key=lambda run: run.card.created, default=None)

    @classmethod
    def create(cls, out: Path, config: EvolveConfig, workspace: Workspace = None) -> Self:
        parent = out / f"fitness-{config.fitness.version}"
        taken = [path.name.removeprefix("run-") for path in parent.glob("run-*")]
        folder = parent / f"run-{1 + max((int(x) for x in taken if x.isdecimal()), default=0)}"
        card = EvolutionCard(
            run_id=secrets.token_hex(4),
            created=datetime.now(UTC),
            dataset=_claim_dataset(Store(workspace), out.resolve().name),
            config=config,
        )
        card.save(folder / CARD)
        return cls(folder, card, workspace)

    def checkpoint(self) -> Checkpoint:
        first, path = Checkpoint(0, initial_sides(self.card.config)), self.folder / CHECKPOINT
        if not path.exists():
            return first
        cure = "Restore it, or start another run with `rl evolve --reset`"
        generation, camps = load_tree(jax.tree.map(np.asarray, first), path, cure)
        return Checkpoint(int(generation), camps)

    def progress(self, generations: int) -> list[dict[str, Any]]:
        return read_json_lines(self.folder / PROGRESS)[:generations]

    def discard_unfinished(self, generations: int) -> None:
        """Drop what the generation after the checkpoint had written, if it was cut short."""
        write_bytes(self.folder / PROGRESS, b"".join(map(json_line, self.progress(generations))))
        for number, path in self._waiting().items():
            if number > generations:
                path.unlink()

    def record(self, checkpoint: Checkpoint, games: pa.Table, progress: Mapping[str, Any]) -> None:
        with replacing(self.folder / WAITING / f"{checkpoint.generation}.parquet") as scratch:
            pq.write_table(games, scratch, compression="zstd")
        with (self.folder / PROGRESS).open("ab") as file:
            file.write(json_line(progress))
        save_tree(checkpoint, self.folder / CHECKPOINT)
        sizes = [path.stat().st_size for path in self._waiting().values()]
        if len(sizes) >= MAX_WAITING_GENERATIONS or sum(sizes) >= MAX_WAITING_BYTES:
            self.store_games(checkpoint.generation)

    def store_games(self, generations: int) -> None:
        """Move the waiting games into the dataset. Doing it twice stores none twice."""
        stored, waiting = self._stored(generations)[1], self._waiting()
        numbers = [number for number in sorted(waiting) if stored < number <= generations]
        if numbers:
            games = pa.concat_tables(pq.ParquetFile(waiting[x]).read() for x in numbers)
            shown = games.filter(games["episode_id"].is_valid()).to_pylist()
            add_episodes(
                self.card.dataset,
                as_episodes(self.card.config.rules, shown),
                rows={TABLE: games},
                message=f"Play generations {numbers[0]} to {numbers[-1]} of the duel",
                workspace=self.workspace,
            )
        for number, path in waiting.items():
            if number <= generations:
                path.unlink()

    def games(self, generations: int) -> pl.LazyFrame:
        """Stored and waiting alike. It takes no lock, so a run can be watched as it evolves."""
        waiting = {}
        for number, path in self._waiting().items():
            with suppress(FileNotFoundError):
                waiting[number] = path.read_bytes()
        frames, stored = self._stored(generations)
        frames += [pl.scan_parquet(x) for n, x in waiting.items() if stored < n <= generations]
        return pl.concat(frames)

    def _waiting(self) -> dict[int, Path]:
        paths = self.folder.glob(f"{WAITING}/*.parquet")
        return {int(path.stem): path for path in paths if path.stem.isdecimal()}

    def _stored(self, generations: int) -> tuple[list[pl.LazyFrame], int]:
        """This run's rows of the dataset, if there are any, and their last generation."""
        name, store, frames, last = self.card.dataset, Store(self.workspace), [], 0
        first_waiting = min(self._waiting(), default=generations + 1)
        if store.refs(name).latest or name in read_catalog(store.workspace).datasets:
            paths = open_dataset(f"{name}@latest", self.workspace).extra_tables().get(TABLE)
            if paths:
                rows = pl.scan_parquet(paths, glob=False, hive_partitioning=False)
                frames = [rows.filter(pl.col("run") == self.card.run_id)]
                last = frames[0].select(pl.col("generation").max()).collect().item() or 0
        if last < first_waiting - 1:
            raise RanniError(
                f"The games of {self.folder} are in the dataset '{name}', but not in the workspace "
                f"{store.workspace}. Go to the one where it began, or use `rl evolve --reset`."
            )
        return frames, last


def _claim_dataset(store: Store, wish: str) -> str:
    """The folder's name, or the first of NAME-2, NAME-3 and so on that no dataset has."""
    stem = "-".join(re.findall(r"[A-Za-z0-9]+", wish[:60])) or "duel"
    with store.writing():
        taken = {name.lower() for name in (*store.names(), *read_catalog(store.workspace).datasets)}
        names = (f"{stem}-{n}" if n > 1 else stem for n in count(1))
        name = next(name for name in names if name.lower() not in taken)
        store.manifest_path(name, "any").parent.mkdir(parents=True)
    return name
