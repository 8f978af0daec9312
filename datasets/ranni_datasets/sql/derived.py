"""Derived tables: computed when a query first names them, and cached for the revision."""

import hashlib
from importlib.metadata import entry_points, version
from itertools import chain
from pathlib import Path

from ranni_datasets.revision import Revision
from ranni_datasets.util.files import publish, scratch_file, sha256_of


def derived_path(revision: Revision, name: str) -> Path:
    """The table's file. One that does not match the hash in its name is built again."""
    profiles = sorted((revision.store.workspace / "profiles").glob("*.yaml"))
    inputs = [version("project-ranni"), *map(sha256_of, profiles)]
    folder = revision.store.derived / revision.id
    prefix = f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}-"
    for path in folder.glob(f"{prefix}*.parquet"):
        if path.stem == prefix + sha256_of(path):
            return path
    import pyarrow.parquet as pq

    # The features package sits above this one, so it is reached through an entry point.
    parts = entry_points(group="ranni.tables")["features"].load()(revision, name)
    with revision.store.writing(), scratch_file(folder) as scratch:
        tables = (part.to_arrow() for part in parts)
        with pq.ParquetWriter(scratch, (first := next(tables)).schema, compression="zstd") as file:
            for table in chain([first], tables):
                file.write_table(table)
        path = folder / f"{prefix}{sha256_of(scratch)}.parquet"
        publish(scratch, path)
    return path
