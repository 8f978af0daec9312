"""What `datasets sql` calls, through an entry point, for a table that it does not store."""

import polars as pl

from ranni_datasets.revision import Revision
from ranni_features import tables
from ranni_features.fights import load_fights
from ranni_features.windows import dodge_windows


def build_table(revision: Revision, name: str) -> pl.DataFrame:
    if name == "windows":
        return dodge_windows(revision).table
    return getattr(tables, name)(load_fights(revision))
