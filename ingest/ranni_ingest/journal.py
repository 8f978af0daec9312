"""An episode while it is being played: a folder with a header, and a line for each step.

Each line goes straight to the operating system, so a kill loses none, and to the disk once a
second. The folder stays locked until its writer has stored it or has died.
"""

import json
import os
import shutil
import threading
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import Any, Literal, Self

from filelock import FileLock, Timeout

from ranni_datasets.storage.store import Store, Workspace
from ranni_datasets.util.files import Document, format_version, json_line, when_free

HEADER, ROWS = "header.json", "rows.jsonl"
STORED = "stored"  # marks a journal whose episode is stored, and which waits only for its video
SYNC_EVERY_S = 1


class Loadout(Document):
    """What the user says was played. The game does not tell."""

    game_version: str | None = None
    character: str | None = None
    weapon: str | None = None


class Header(Document):
    format_version: int = format_version(1)
    protocol: Literal["siphon", "udp"]
    dataset: str
    host: str
    source: str
    boss: str
    policy: str
    step_hz: float
    speed: float = 1
    bindings: dict[str, str]
    recording_id: str | None = None
    boss_assumed: bool = False  # Neither the user nor the game's id said which boss it is.
    known_anim_ids: tuple[int, ...] = ()  # of that boss, to check the assumption against
    checks_senses: bool = False  # Older journals keep an angle that cannot be proved.
    loadout: Loadout = Loadout()
    roll_delay_s: float | None = None  # as measured, with the dodge key's release corrected


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = FileLock(folder.with_suffix(".lock"), thread_local=False)
        self._lock.acquire(timeout=0)
        self._synced_s = monotonic()

    @classmethod
    def create(cls, header: Header, workspace: Workspace) -> Self:
        store = Store(workspace)
        if not (store.root / ".gitignore").exists():
            with store.writing():  # makes the workspace
                pass
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
        journal = cls(store.root / "journals" / name)
        header.save(journal.folder / HEADER)
        return journal

    @classmethod
    def abandoned(cls, workspace: Workspace) -> Iterator[Self]:
        for path in sorted(Store(workspace).root.glob(f"journals/*/{HEADER}")):
            try:
                journal = cls(path.parent)
            except Timeout:
                continue  # Its recorder is still running.
            try:
                if path.exists():
                    yield journal
            finally:
                journal.release()

    @property
    def header(self) -> Header:
        return Header.load(self.folder / HEADER)

    def append(self, row: dict[str, Any]) -> None:
        with (self.folder / ROWS).open("ab") as file:
            file.write(json_line(row))
        if monotonic() - self._synced_s > SYNC_EVERY_S:
            self._synced_s = monotonic()
            # A disk can take a step's time.
            threading.Thread(target=self._sync, daemon=True).start()

    def rows(self) -> list[dict[str, Any]]:
        """Up to the first line that a crash cut short."""
        rows = []
        with suppress(FileNotFoundError, ValueError), (self.folder / ROWS).open("rb") as file:
            for line in file:
                rows.append(json.loads(line))
        return rows

    def release(self) -> None:
        self._lock.release()

    def discard(self) -> None:
        when_free((self.folder / HEADER).unlink)
        when_free(lambda: shutil.rmtree(self.folder))
        self.release()
        when_free(lambda: self.folder.with_suffix(".lock").unlink(missing_ok=True))

    def _sync(self) -> None:
        with suppress(OSError), (self.folder / ROWS).open("rb+") as file:
            os.fsync(file.fileno())
