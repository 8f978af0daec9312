"""What differs between tasks. Each is a module that is loaded only when it is wanted."""

import importlib
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from ranni_datasets.storage.store import Workspace
from ranni_rl.ppo.learner import Ppo
from ranni_rl.runs.random_check import RandomCheck
from ranni_rl.runs.run import Run


class Connection(NamedTuple):
    """Where the live game is, if there is one. It is no part of a run, which may move."""

    host: str | None = None
    record: str | None = None  # the dataset that its steps are stored in
    setup: Any = None  # for Elden Ring, a `ranni_ingest.Setup` in place of the default
    workspace: Workspace = None


class Assessment(Protocol):
    def model_dump(self) -> dict[str, Any]: ...

    def print(self) -> None: ...


class Task(Protocol):
    def open_ppo(self, run: Run, connection: Connection) -> AbstractContextManager[Ppo]: ...

    def describe(self, metrics: dict[str, float]) -> str:
        """A few words for the progress bar."""
        ...

    def assess(self, run: Run, seed: int) -> Assessment:
        """What `rl eval` reports."""
        ...

    def check_against_random(self, run: Run) -> RandomCheck | None:
        """A quick test of a finished policy, or None where there is too little to go on."""
        ...


def task_of(run: Run) -> Task:
    config = run.card.config
    name = "boss.run" if config.has_twin else {"duel": "duel", "udp": "udp.task"}[config.task]
    module: Any = importlib.import_module(f"ranni_rl.tasks.{name}")
    return module
