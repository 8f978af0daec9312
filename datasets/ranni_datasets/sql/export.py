"""Writing tables and query results as ordinary files."""

import json
import re
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import duckdb

from ranni_datasets.errors import RanniError
from ranni_datasets.outputs import EXPORT_FORMATS, check_replaceable, has_receipt, output_file
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.sql.database import TABLES, sql_errors
from ranni_datasets.storage.store import Workspace
from ranni_datasets.storage.views import quoted
from ranni_datasets.ui.console import tracked
from ranni_datasets.util.files import when_free

COMMAND = "datasets export"
CSV_TYPES = "types.json"  # in `tables`: the types of the extra tables' columns, which CSV loses
MEDIA_PATTERN = r"media/[0-9a-f]{64}\.[a-z0-9]{1,8}"


def export_dataset(
    dataset: str | Revision,
    out: Path | str,
    format: str = "parquet",
    workspace: Workspace = None,
    *,
    force: bool = False,
) -> list[Path]:
    """Write every table and video into the folder `out`. Returns the tables' paths.

    An earlier export there is replaced entirely, in every format that it had.
    """
    revision, out = open_dataset(dataset, workspace), Path(out)
    check_format(format, f"steps.{format}")
    earlier = _earlier_export(out)
    formats = [x for x in EXPORT_FORMATS if x == format or out / f"steps.{x}" in earlier]
    writers = _writers(revision, out, formats)
    with ExitStack() as outputs:  # Nothing is replaced until everything is written and checked.
        written = {x: outputs.enter_context(output_file(x, COMMAND, force=True)) for x in writers}
        for path, write in tracked(list(writers.items()), "Exporting"):
            write(written[path])
        for path in [] if force else sorted({*earlier, *writers}):
            check_replaceable(path, COMMAND, written.get(path))
    for path in earlier - set(writers):
        when_free(path.unlink)
    return [path for path in writers if path.suffix == f".{format}"]


def _writers(revision: Revision, out: Path, formats: list[str]) -> dict[Path, Callable]:
    """For each file of the export, a function that writes its content to a given path."""
    connection, extra = revision.duckdb(), list(revision.manifest.tables)
    rows = {table: connection.sql(f"from {quoted(table)}") for table in (*TABLES, *extra)}
    writers: dict[Path, Callable] = {
        out / ("tables" if table in extra else "") / f"{table}.{format}": partial(
            write_rows, result, format
        )
        for format in formats
        for table, result in rows.items()
    }
    if extra and "csv" in formats:
        types = {x: dict(zip(rows[x].columns, map(str, rows[x].types), strict=True)) for x in extra}
        writers[out / "tables" / CSV_TYPES] = lambda path: path.write_text(json.dumps(types))
    for file in (file for file in revision.manifest.videos if not revision.store.withheld(file)):
        writers[out / file.path] = partial(shutil.copyfile, revision.store.verified_path(file))
    return writers


def _earlier_export(out: Path) -> set[Path]:
    """Earlier releases left no receipts, so their files are known by name alone."""
    whole = [x for x in EXPORT_FORMATS if all((out / f"{table}.{x}").is_file() for table in TABLES)]
    unmarked = [f".{x}" for x in whole if not has_receipt(out / f"steps.{x}")]
    tables = [x for x in out.glob("tables/*") if has_receipt(x) or x.suffix in unmarked]
    videos = [x for x in out.glob("media/*") if re.fullmatch(MEDIA_PATTERN, f"media/{x.name}")]
    stored = [out / f"{table}.{x}" for table in TABLES for x in EXPORT_FORMATS]
    stored = [x for x in stored if x.suffix[1:] in whole or has_receipt(x)]
    return {path for path in (*stored, *tables, *videos) if path.is_file()}


def check_format(format: str, name: str) -> str:
    if format not in EXPORT_FORMATS:
        raise RanniError(f"Cannot write {name}. The formats are {', '.join(EXPORT_FORMATS)}.")
    return format


def write_rows(result: duckdb.DuckDBPyRelation, format: str, scratch: Path) -> None:
    with sql_errors():
        if format == "parquet":
            result.write_parquet(str(scratch), compression="zstd")
        elif format == "csv":
            _without_formulas(result).write_csv(str(scratch), header=True)
        else:
            import pyarrow as pa

            batches = result.to_arrow_reader()
            # Given a path, Arrow leaves the file open, and Windows then cannot rename it.
            with scratch.open("wb") as sink, pa.ipc.new_file(sink, batches.schema) as file:
                for batch in batches:
                    file.write(batch)


def _without_formulas(result: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    result = result.project("*")
    columns = [
        f"regexp_replace({name}, '^(''*[=+@\\t\\r-])', '''\\1') as {name}"
        if kind.id == "varchar"
        else name
        for name, kind in zip(map(quoted, result.columns), result.types, strict=True)
    ]
    return result.project(", ".join(columns))
