"""Tables that are worked out from a revision when a query first names them, and then kept."""

import hashlib
from importlib.metadata import entry_points, version
from pathlib import Path

from ranni_datasets.files import publish, scratch_file, sha256_of
from ranni_datasets.revision import Revision


def derived_path(revision: Revision, name: str) -> Path:
    """The table's file. One that does not match the hash in its name is built again."""
    profiles = sorted((revision.store.workspace / "profiles").glob("*.yaml"))
    inputs = [version("project-ranni"), *map(sha256_of, profiles)]
    folder = revision.store.derived / revision.id
    prefix = f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}-"
    for path in folder.glob(f"{prefix}*.parquet"):
        if path.stem == prefix + sha256_of(path):
            return path
    # The features package sits above this one, so it is reached through an entry point.
    table = entry_points(group="ranni.tables")["features"].load()(revision, name)
    with revision.store.writing(), scratch_file(folder) as scratch:
        table.write_parquet(scratch)
        path = folder / f"{prefix}{sha256_of(scratch)}.parquet"
        publish(scratch, path)
    return path
