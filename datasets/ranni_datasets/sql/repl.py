"""Showing a query's result, and the interactive prompt."""

import glob
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from ranni_datasets.errors import RanniError
from ranni_datasets.outputs import Inputs, check_outputs, output_file
from ranni_datasets.sql.database import DERIVED_TABLES, TABLES, Database, row_objects, sql_errors
from ranni_datasets.sql.export import check_format, write_rows
from ranni_datasets.ui.console import note, print_json, print_table

COMMAND = "datasets sql"
MAX_TABLE_ROWS = 1000


def run_query(
    database: Database,
    sql: str,
    form: str,
    out: Path | None = None,
    *,
    force: bool = False,
    inputs: Inputs = (),
) -> None:
    """`form` is table, csv or json. With `out`, the rows go to that file instead."""
    with sql_errors():
        result = database.execute(sql)
        if out is not None:
            if result is None:
                raise RanniError("That statement gives no rows to write. End with a select.")
            _write_output(result, out, force, [*inputs, *_files_named_in(sql)])
        elif form == "json":
            print_json(row_objects(result))
        elif result is not None and form == "csv":
            _print_csv(result)
        elif result is not None:
            rows = result.limit(MAX_TABLE_ROWS + 1).fetchall()
            print_table(result.columns, rows[:MAX_TABLE_ROWS])
            if len(rows) > MAX_TABLE_ROWS:
                note(f"The first {MAX_TABLE_ROWS:,} rows. --csv, --json or --out gives all.")


def prompt(database: Database, form: str) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  # Importing it gives `input` history and editing.
    note(f"Tables: {', '.join(TABLES + DERIVED_TABLES)}. End a statement with ';'. Ctrl-D leaves.")
    statement = ""
    while True:
        try:
            statement += input("...> " if statement else "sql> ") + "\n"
            if statement.strip(" ;\n").lower() in ("exit", "quit", ".quit"):
                return
            if statement.rstrip().endswith(";") or not statement.strip():
                sql, statement = statement, ""
                run_query(database, sql, form)
        except RanniError as error:
            note(str(error))
        except KeyboardInterrupt:
            statement = ""
            note("")
        except EOFError:
            return


def _write_output(result: duckdb.DuckDBPyRelation, out: Path, force: bool, inputs: Inputs) -> None:
    check_outputs({COMMAND: out}, force=force, inputs=inputs)
    format = check_format(out.suffix.lower().removeprefix("."), out.name)
    with output_file(out, COMMAND, force=force) as scratch:
        write_rows(result, format, scratch)
    note(f"Wrote {out}.")


def _files_named_in(sql: str) -> list[str]:
    """DuckDB reads a file whose name or pattern is a string, a quoted name or a bare word."""
    code = r"--[^\n]*|/\*.*?\*/|'((?:[^']|'')*)'|\"([^\"]*)\"|([\w.]+)"
    words = {"".join(groups).replace("''", "'") for groups in re.findall(code, sql, re.DOTALL)}
    names = [os.path.expanduser(x) for x in words if "." in x or "/" in x]  # noqa: PTH111
    patterns = [*names, *map(glob.escape, names)]
    return [path for pattern in patterns for path in glob.glob(pattern)]  # noqa: PTH207


def _print_csv(result: duckdb.DuckDBPyRelation) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "result.csv"
        write_rows(result, "csv", path)
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
