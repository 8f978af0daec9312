"""Reading what `datasets export` wrote beside its steps: episodes, videos and extra tables."""

import csv
import glob
import io
import re
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ranni_datasets.catalog import check_name
from ranni_datasets.episodes.episode import Episode
from ranni_datasets.errors import RanniError
from ranni_datasets.outputs import EXPORT_FORMATS
from ranni_datasets.schema import EPISODES, OUTCOMES, STEPS, refuse_later_columns
from ranni_datasets.sql.export import CSV_TYPES, MEDIA_PATTERN
from ranni_datasets.storage.store import Store
from ranni_datasets.storage.views import quoted
from ranni_datasets.ui.console import note
from ranni_datasets.util.csv import MAX_BYTES, find_header
from ranni_datasets.util.files import read_json, read_text, sha256_of
from ranni_ingest.files.options import ImportOptions

_REQUIRED = ("episode_id", "source", "source_name", "boss", "steps", "step_hz", "outcome")
_COUNTED = ("steps", "dodge_prob", "hits", "hits_dealt", "heals", "presses", "flagged_steps")
_ESCAPED_FORMULA = r"^'('*[=+@\t\r-])"


@dataclass(frozen=True)
class Export:
    folder: Path
    format: str
    summaries: dict[str, dict[str, Any]]  # by episode id

    def add_extra_rows(self, rows: dict[str, pa.Table], store: Store, dataset: str) -> None:
        """Add to `rows` the exported extra-table rows that neither it nor the dataset has yet."""
        latest = store.refs(dataset).latest
        held = store.manifest(dataset, latest).tables if latest else {}
        folder = self.folder / "tables"
        types = read_json(folder / CSV_TYPES) if (folder / CSV_TYPES).exists() else {}
        paths = sorted(x for x in folder.glob(f"*.{self.format}") if not x.name.startswith("."))
        for path in paths:
            name = path.stem
            earlier = [rows[name]] if name in rows else []
            stored = [pq.ParquetFile(store.verified_path(x)).read() for x in held.get(name, ())]
            table = _read_table(path, types.get(name) or _types_of([*stored, *earlier]))
            if not (stored or earlier):
                rows[name] = table
            elif len(new := _rows_lacking(table, [*stored, *earlier], path)):
                rows[name] = pa.concat_tables([*earlier, new])

    def restore(self, built: Episode, label: str, rows: pl.DataFrame) -> Episode:
        """Add the exported metadata, flags and video to an episode that was built from its rows."""
        exported, whole = self.summaries[label], len(rows) == self.summaries[label]["steps"]
        kept = ["episode_id", "boss", "step_hz", "licence", "outcome", *_COUNTED]
        kept += [] if whole else ["source_start_s"]
        summary = built.summary | {key: x for key, x in exported.items() if key not in kept}
        if "actions" in rows.columns:
            built = built.with_columns(actions=_word_lists(rows["actions"]))
        own_flags = {*built.summary["flags"]} & {"impossible_hp"}
        if whole and "flags" in rows.columns and not _newly_flagged(built, rows["flags"]):
            flags = _word_lists(rows["flags"].fill_null("[]"))
            built = built.with_columns(flags=flags)
            summary["flagged_steps"] = int((pl.Series(flags).list.len() > 0).sum())
        summary["flags"] = [*dict.fromkeys([*(exported.get("flags") or ()), *own_flags])]
        summary["assumed"] = built.summary["assumed"]
        video = self._video(summary["video"])
        write_video = video and partial(shutil.copyfile, video)
        return Episode(summary | {"video": None}, built.steps, write_video)

    def _video(self, name: str | None) -> Path | None:
        if name is None:
            return None
        if not re.fullmatch(MEDIA_PATTERN, name):
            raise RanniError(f"{self.folder}: {name!r} is no exported video's name. Export again.")
        path = self.folder / name
        if not path.exists():
            note(f"{path} is missing, so its episode is stored without a video.")
            return None
        if sha256_of(path) != path.stem:
            raise RanniError(f"{path} has changed since it was exported. Restore it, or remove it.")
        return path


def open_export(steps: Path) -> Export | None:
    """None unless this is an export's steps file, with its episodes beside it."""
    own = steps.suffix.lower().removeprefix(".")
    paths = (
        steps.with_name(f"episodes.{x}") for x in (own, *EXPORT_FORMATS) if x in EXPORT_FORMATS
    )
    if steps.stem != "steps" or (path := next((x for x in paths if x.exists()), None)) is None:
        return None
    table = _read_summaries_csv(path) if path.suffix == ".csv" else _read_table(path)
    if not {"episode_id", "source", "step_hz"} <= set(table.column_names):
        return None
    refuse_later_columns("episodes", table.column_names, path)
    try:
        schema = pa.schema([EPISODES.field(name) for name in table.column_names])
        summaries = table.cast(schema).to_pylist()
    except pa.ArrowException as error:
        raise RanniError(f"{path} is not as it was exported ({error}). Export again.") from error
    for summary in summaries:
        if lacking := [key for key in _REQUIRED if summary.get(key) is None]:
            raise RanniError(f"{path}: an episode has no {lacking[0]}. Export again.")
        if summary["outcome"] not in OUTCOMES:
            raise RanniError(f"{path}: outcome must be one of {', '.join(OUTCOMES)}.")
        check_name(summary["boss"], "boss")
    return Export(path.parent, path.suffix[1:], {x["episode_id"]: x for x in summaries})


def corrected(summary: dict[str, Any], options: ImportOptions) -> dict[str, Any]:
    """An exported episode's details, with what the user states in their place."""
    assumed = set(summary.get("assumed") or ())
    stated: dict[str, Any] = {"boss": options.boss, "licence": options.licence}
    stated |= {key: getattr(options, key) for key in assumed & {"step_hz", "dodge_prob"}}
    stated = {key: value for key, value in stated.items() if value is not None}
    return {"licence": None} | summary | stated | {"assumed": sorted(assumed - set(stated))}


def _types_of(tables: list[pa.Table]) -> dict[str, str]:
    relations = (duckdb.connect().from_arrow(table) for table in tables)
    return {
        name: str(kind) for x in relations for name, kind in zip(x.columns, x.types, strict=True)
    }


def _with_lists(rows: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """DuckDB infers text for a column of lists."""

    def fits(name: str, kind: str) -> bool:
        same = f"try_cast({name} as {kind})::varchar is not distinct from {name}"
        return rows.aggregate(f"bool_and({same}) and count({name}) > 0").fetchall()[0][0]

    columns = []
    for name, kind in zip(map(quoted, rows.columns), rows.types, strict=True):
        lists = ("bigint[]", "double[]", "boolean[]", "varchar[]") if kind.id == "varchar" else ()
        found = next((x for x in lists if fits(name, x)), None)
        columns.append(f"{name}::{found} as {name}" if found else name)
    return rows.project(", ".join(columns))


def _rows_lacking(table: pa.Table, held: list[pa.Table], path: Path) -> pa.Table:
    connection = duckdb.connect()
    try:
        present = pa.concat_tables(held, promote_options="permissive")
        ours = table.select(present.column_names).cast(present.schema)
        return connection.from_arrow(ours).except_(connection.from_arrow(present)).to_arrow_table()
    except (KeyError, duckdb.Error, pa.ArrowException) as error:
        raise RanniError(
            f"{path} has other columns than the dataset's {path.stem}. Import into a new dataset."
        ) from error


def _newly_flagged(built: Episode, exported: pl.Series) -> bool:
    """Earlier releases did not flag impossible HP."""
    flagged = pl.Series(built.steps["flags"]).list.contains("impossible_hp")
    return bool((flagged & ~exported.str.contains("impossible_hp").fill_null(False)).any())


def _word_lists(cells: pl.Series) -> pa.Array:
    """Parse DuckDB's text form of a list, such as `[a, 'b, c']`."""
    distinct = cells.unique(maintain_order=True)
    cursor = duckdb.cursor()
    (lists,) = cursor.execute("select ?::varchar[]::varchar[][]", [[*distinct]]).fetchall()[0]
    places = cells.replace_strict(distinct, pl.int_range(len(distinct), eager=True)).to_arrow()
    return pa.array(lists, STEPS.field("flags").type).take(places)


def _read_table(path: Path, types: dict[str, str] | None = None) -> pa.Table:
    """An earlier release wrote no `types` for its CSV, so those are inferred."""
    try:
        if path.suffix == ".arrow":
            return pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        connection, pattern = duckdb.connect(), glob.escape(str(path))
        if path.suffix == ".parquet":
            return connection.read_parquet(pattern, hive_partitioning=False).to_arrow_table()
        options: dict[str, Any] = {"dtype": types} if types else {"sample_size": -1}
        rows = connection.read_csv(
            pattern, header=True, hive_partitioning=False, allow_quoted_nulls=False, **options
        )
        table = (rows if types else _with_lists(rows)).to_arrow_table()
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        cause = str(error).splitlines()[0]
        raise RanniError(f"{path} is not a readable table ({cause}). Export again.") from error
    return _without_apostrophes(table)


def _read_summaries_csv(path: Path) -> pa.Table:
    """Text is kept exactly, and the file may have been saved again by a spreadsheet."""
    text = read_text(path, MAX_BYTES)
    try:
        known = [name.replace("_", "") for name in EPISODES.names]
        skipped, separator, header = find_header(text.replace("\r", ""), known, path)
    except RanniError:
        return pa.table({})
    try:
        lines = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))[skipped + 1 :]
        rows = [dict(zip(header, line, strict=True)) for line in lines if any(line)]
        columns = {x: _typed(x, [row[x] or None for row in rows]) for x in header if x}
    except (ValueError, csv.Error, duckdb.Error) as error:
        cause = str(error).splitlines()[0]
        raise RanniError(f"{path} is not as it was exported ({cause}). Export again.") from error
    return _without_apostrophes(pa.table(columns))


def _typed(name: str, cells: list[str | None]) -> pa.Array:
    kind = EPISODES.field(name).type if name in EPISODES.names else pa.string()
    if pa.types.is_list(kind):
        return _word_lists(pl.Series(cells, dtype=pl.String))
    if pa.types.is_string(kind):
        return pa.array(cells, kind)
    return pa.array([cell and float(cell.replace(",", ".")) for cell in cells], pa.float64())


def _without_apostrophes(table: pa.Table) -> pa.Table:
    """Undo what keeps a spreadsheet from running text as a formula."""
    columns = [
        pl.Series(x).str.replace(_ESCAPED_FORMULA, "$1").to_arrow().cast(x.type)
        if x.type == pa.string()
        else x
        for x in table.columns
    ]
    return pa.table(columns, table.column_names)
