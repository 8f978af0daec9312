"""One SQLite file for the many small files that only old revisions need."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ranni_datasets.errors import DamagedDataError


class Pack:
    """Files are addressed by the path that they had before they were packed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._database = root / "history.sqlite"

    def read(self, path: Path) -> bytes | None:
        rows = self._select("select content from files where path = ?", self._key(path))
        return rows[0] if rows else None

    def paths(self, folder: Path) -> list[Path]:
        # "0" is the character after "/", so this range is everything below the folder.
        query, key = "select path from files where path > ? and path < ?", self._key(folder)
        return [self._root / path for path in self._select(query, f"{key}/", f"{key}0")]

    def absorb(self, paths: list[Path]) -> None:
        """Move files into the pack. The originals are deleted only after the commit."""
        with self._connect() as connection:
            rows = ((self._key(path), path.read_bytes()) for path in paths)
            connection.executemany("insert or replace into files values (?, ?)", rows)
        for path in paths:
            path.unlink()

    def discard(self, paths: Iterable[Path]) -> None:
        if self._database.exists():
            with self._connect() as connection:
                keys = ((self._key(path),) for path in paths)
                connection.executemany("delete from files where path = ?", keys)

    def _select(self, query: str, *values: str) -> list:
        if not self._database.exists():
            return []
        with self._connect() as connection:
            return [value for (value,) in connection.execute(query, values)]

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._database, timeout=60)) as connection, connection:
                if not self._database.stat().st_size:
                    connection.execute("pragma auto_vacuum = full")
                connection.execute(
                    "create table if not exists files (path text primary key, content)"
                )
                yield connection
        except sqlite3.OperationalError as error:
            raise OSError(f"{self._database}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise DamagedDataError(
                f"{self._database}: {error}. Restore it from a backup."
            ) from error

    def _key(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()
