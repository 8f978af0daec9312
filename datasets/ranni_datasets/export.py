"""Writing tables and query results as ordinary files."""

import shutil
from pathlib import Path

import duckdb

from ranni_datasets.console import tracked
from ranni_datasets.errors import RanniError
from ranni_datasets.files import replacing
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.sql import TABLES, quoted, sql_errors
from ranni_datasets.store import Workspace

FORMATS = ("parquet", "arrow", "csv")


def export_dataset(
    dataset: str | Revision, out: Path | str, format: str = "parquet", workspace: Workspace = None
) -> list[Path]:
    """Write every table and video into the folder `out`. Returns the tables' paths."""
    revision, out = open_dataset(dataset, workspace), Path(out)
    paths = {table: out / f"{table}.{format}" for table in TABLES}
    paths |= {table: out / "tables" / f"{table}.{format}" for table in revision.manifest.tables}
    if taken := [path for path in paths.values() if path.exists()]:
        raise RanniError(f"{taken[0]} exists. Remove it, or give --out another folder.")
    connection = revision.duckdb()
    for table, path in tracked(list(paths.items()), "Exporting"):
        write_result(connection.sql(f"from {quoted(table)}"), path)
    videos = (file for shard in revision.manifest.shards for file in shard.media)
    for file in (file for file in videos if not revision.store.withheld(file)):
        with replacing(out / file.path) as scratch:
            shutil.copyfile(revision.store.verified_path(file), scratch)
    return list(paths.values())


def write_result(result: duckdb.DuckDBPyRelation, path: Path) -> None:
    """Stream rows to a file in the format that its suffix names."""
    format = path.suffix.lower().removeprefix(".")
    if format not in FORMATS:
        raise RanniError(f"Cannot write {path.name}. The formats are {', '.join(FORMATS)}.")
    with sql_errors(), replacing(path) as scratch:
        if format == "parquet":
            result.write_parquet(str(scratch), compression="zstd")
        elif format == "csv":
            _without_formulas(result).write_csv(str(scratch), header=True)
        else:
            import pyarrow as pa

            batches = result.to_arrow_reader()
            with pa.ipc.new_file(scratch, batches.schema) as file:
                for batch in batches:
                    file.write(batch)


def _without_formulas(result: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    result = result.project("*")
    columns = [
        f"regexp_replace({name}, '^([=+@\\t\\r-])', '''\\1') as {name}"
        if kind.id == "varchar"
        else name
        for name, kind in zip(map(quoted, result.columns), result.types, strict=True)
    ]
    return result.project(", ".join(columns))
