"""The stored tables as Arrow schemas, and the column values that have a fixed meaning."""

from collections.abc import Iterable

import pyarrow as pa

from ranni_datasets.columns import COLUMNS
from ranni_datasets.errors import LaterVersionError, RanniError

SIMULATED = "simulated"  # the `source` of episodes that did not come from the game
TABLE = "table"  # the `source` of episodes from a CSV or Parquet file of unknown origin
MODEL_LABELLED = "model-labelled"  # in `assumed`, where a model gave the animations
OUTCOMES = ("won", "died", "timeout", "unknown")


def _arrow_schema(table: str) -> pa.Schema:
    words = pa.list_(pa.field("element", pa.string()))
    return pa.schema(
        pa.field(name, words if kind == "string[]" else pa.type_for_alias(kind), True, {"doc": doc})
        for name, kind, doc in COLUMNS[table]
    )


SCHEMAS = {table: _arrow_schema(table) for table in COLUMNS}
EPISODES, STEPS = SCHEMAS["episodes"], SCHEMAS["steps"]


def check_columns(table: str, columns: Iterable[str]) -> None:
    known = SCHEMAS[table].names
    if unknown := [name for name in columns if name not in known]:
        raise RanniError(f"{table} has no column {unknown[0]!r}. It has: {', '.join(known)}.")


def refuse_later_columns(table: str, stored: Iterable[str], origin: object) -> None:
    """Rewriting a shard without a column that we do not know would lose it."""
    if unknown := sorted(set(stored) - set(SCHEMAS[table].names)):
        raise LaterVersionError(origin, f"it has the column {unknown[0]!r}")
