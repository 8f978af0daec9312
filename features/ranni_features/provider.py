"""What `datasets sql` calls, through an entry point, for a table that it does not store."""

from collections.abc import Iterable

import polars as pl

from ranni_datasets.revision import Revision
from ranni_features import tables
from ranni_features.fights import load_fights
from ranni_features.windows import dodge_windows


def build_table(revision: Revision, name: str) -> Iterable[pl.DataFrame]:
    """The derived table `name`, in batches, since `sequences` is as long as `steps`."""
    if name == "windows":
        return [dodge_windows(revision).table]
    table = getattr(tables, name)(load_fights(revision, timed=False))
    return [table] if isinstance(table, pl.DataFrame) else table
