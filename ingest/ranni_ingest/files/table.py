"""A CSV, Parquet or Arrow table of steps, with our column names or the `.npz` files'."""

import glob
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from ranni_datasets.episodes.episode import (
    MAX_EPISODE_STEPS,
    NUMERIC_COLUMNS,
    Episode,
    build_episode,
)
from ranni_datasets.episodes.quality import MAX_HP, impossible_hp
from ranni_datasets.errors import RanniError
from ranni_datasets.schema import TABLE
from ranni_datasets.splits import id_beside
from ranni_datasets.storage.views import quoted
from ranni_datasets.ui.console import note
from ranni_datasets.util.csv import LINE, column_key, read_text_table
from ranni_ingest.files.discovery import Kind
from ranni_ingest.files.exported import Export, corrected
from ranni_ingest.files.npz import RANDOM_POLICY_COLUMNS
from ranni_ingest.files.options import ImportOptions, measured_hz
from ranni_ingest.files.press_rate import check_dodge_prob, is_scripted, scripted_error
from ranni_ingest.files.table_gaps import with_missed_steps

_TEXT = ("episode_id", "actions", "flags")
_NAMES = (
    RANDOM_POLICY_COLUMNS
    | {name: name for name in (*NUMERIC_COLUMNS, *_TEXT, "hero_max_hp", "boss_max_hp")}
    | {"episode": "episode_id"}
)
_CONTENT = {"boss_anim_id", "hero_anim_id", "hero_hp", "boss_hp", "hero_hp_frac", "boss_hp_frac"}
_STORED_ID = re.compile(r"[0-9a-f]{16}")
_SORT_MEMORY = "300MB"
MAX_TABLE_ROWS, MAX_CELL_BYTES = 10**9, 512


def read_steps_table(
    path: Path, kind: Kind, options: ImportOptions, export: Export | None
) -> Iterator[Episode]:
    def note_unknown(names: list[str]) -> None:
        if names:
            note(f"{path.name}: left out {', '.join(names)}, which steps has no column for.")

    with TemporaryDirectory() as spill:
        connection = duckdb.connect(config={"memory_limit": _SORT_MEMORY, "temp_directory": spill})
        try:
            if kind == "parquet":
                rows = connection.read_parquet(
                    glob.escape(str(path)), hive_partitioning=False, file_row_number=True
                )
                rows = _with_our_names(rows, note_unknown)
            elif kind == "arrow":
                rows = connection.from_arrow(pa.ipc.open_file(pa.memory_map(str(path))).read_all())
                rows = rows.project("*, row_number() over () - 1 as file_row_number")
                rows = _with_our_names(rows, note_unknown)
            else:
                rows = connection.from_arrow(
                    read_text_table(path, _NAMES, _TEXT, note_unknown).to_arrow()
                )
            if not (export or _CONTENT & set(rows.columns)):
                raise RanniError(
                    f"{path} is no table of steps: it has none of {', '.join(sorted(_CONTENT))}."
                )
            build = partial(_exported, export=export) if export else _episode
            for one in _starting_alike(_by_episode(rows, path), path):
                yield build(one, path, options)
        except (duckdb.Error, pa.ArrowException, OSError, RuntimeError, UnicodeError) as error:
            raise RanniError(f"{path} is not a readable table: {error}") from error


def _with_our_names(
    rows: duckdb.DuckDBPyRelation, note_unknown: Callable
) -> duckdb.DuckDBPyRelation:
    known = {column_key(written): name for written, name in _NAMES.items()}
    names = {written: known.get(column_key(written)) for written in rows.columns[:-1]}
    note_unknown([written for written, name in names.items() if name is None])
    columns = [
        f"{quoted(written)}::{'varchar' if name in _TEXT else 'double'} as {name}"
        for written, name in names.items()
        if name
    ]
    return rows.project(", ".join([*columns, f"file_row_number + 1 as {LINE}"]))


def _by_episode(rows: duckdb.DuckDBPyRelation, path: Path) -> Iterator[pl.DataFrame]:
    """Sorted out of core, so the table's size does not set the memory used."""
    if "episode_id" not in rows.columns:
        rows = rows.project("*, '' as episode_id")
    _check_sizes(rows, path)
    order = [name for name in ("episode_id", "step", "time_s", LINE) if name in rows.columns]
    unfinished = None
    for batch in rows.order(", ".join(order)).to_arrow_reader(2**16):
        frame = pl.DataFrame(batch)
        frame = frame if unfinished is None else pl.concat([unfinished, frame])
        *whole, unfinished = frame.partition_by("episode_id")
        yield from whole
    if unfinished is None:
        raise RanniError(f"{path} has no rows.")
    yield unfinished


def _check_sizes(rows: duckdb.DuckDBPyRelation, path: Path) -> None:
    """Before the sort, as a few kilobytes of Parquet can stand for any amount."""
    if len(rows) > MAX_TABLE_ROWS:
        raise RanniError(f"{path} has over {MAX_TABLE_ROWS:,} rows. Split it.")
    for name in (name for name in _TEXT if name in rows.columns):
        if rows.filter(f"strlen({name}) > {MAX_CELL_BYTES}").project("1").limit(1).fetchall():
            raise RanniError(
                f"{path}: a cell of {name} is over {MAX_CELL_BYTES} bytes. Shorten it."
            )
    lengths = rows.aggregate("count(*) as steps", "episode_id")
    if lengths.filter(f"steps > {MAX_EPISODE_STEPS}").fetchall():
        raise RanniError(
            f"{path} has an episode of over {MAX_EPISODE_STEPS:,} steps. Add episode_id."
        )


def _starting_alike(episodes: Iterator[pl.DataFrame], path: Path) -> Iterator[pl.DataFrame]:
    """A mistyped episode_id would otherwise cut an episode in two unnoticed."""
    labels = {}
    for rows in episodes:
        label = rows["episode_id"][0]
        # Pieces of exported episodes may start anywhere.
        if "step" in rows.columns and label is not None and not _STORED_ID.fullmatch(label):
            labels.setdefault(rows["step"][0], label)
        if len(labels) > 1:
            starts = " but ".join(f"{label!r} at step {step}" for step, label in labels.items())
            raise RanniError(
                f"{path}: episodes start {starts}. "
                "Correct episode_id, or number each one's steps alike."
            )
        yield rows


def _columns(rows: pl.DataFrame, path: Path) -> dict[str, np.ndarray]:
    if rows["episode_id"][0] is None:
        raise RanniError(
            f"{path}, line {rows[LINE].min()}: episode_id is empty. Fill it in on every row."
        )
    columns = {name: rows[name].to_numpy() for name in NUMERIC_COLUMNS if name in rows.columns}
    if "step" in columns and (broken := np.diff(columns["step"]) != 1).any():
        row = int(broken.argmax()) + 1
        raise RanniError(
            f"{path}, line {rows[LINE][row]}: step {columns['step'][row]:g} follows step "
            f"{columns['step'][row - 1]:g}. Each episode_id needs each of its steps exactly once."
            " A missed step keeps its row, with its other cells empty."
        )
    return columns


def _exported(rows: pl.DataFrame, path: Path, options: ImportOptions, export: Export) -> Episode:
    """An exported episode keeps its id. If rows were cut, it gets a new id in the same splits."""
    columns, label = _columns(rows, path), rows["episode_id"][0]
    if label not in export.summaries:
        raise RanniError(
            f"{path} has an episode {label!r} that the episodes file beside it lacks. "
            "Correct episode_id, or move the steps to a folder of their own."
        )
    exported, suspect = export.summaries[label], _suspect_rows(rows)
    details, whole = corrected(exported, options), len(rows) == exported["steps"]
    if details["step_hz"] != exported["step_hz"]:
        columns.pop("time_s", None)
    elif "time_s" in columns and not whole:
        start_s = columns["time_s"][0]
        columns |= {x: columns[x] - start_s for x in ("time_s", "read_time_s") if x in columns}
    if options.dodge_prob is not None:
        guessed = "dodge_prob" in (exported.get("assumed") or ())
        if guessed or np.isnan(columns.get("dodge_prob", np.nan)).all():
            columns.pop("dodge_prob", None)
        _settle_dodge_prob(columns, suspect, options.dodge_prob, f"{path.name} {label}")
    kept = ("source", "source_name", "boss", "step_hz", "licence", "assumed")
    metadata = {key: details[key] for key in kept}
    outcome = details["outcome"] if whole else "unknown"
    built = build_episode(columns, outcome=outcome, suspect=suspect, **metadata)
    id = label if whole and _STORED_ID.fullmatch(label) else _piece_id(built, label)
    return export.restore(built.renamed(id), label, rows)


def _piece_id(episode: Episode, label: str) -> str:
    own = episode.summary["episode_id"]
    return id_beside(label, own) if _STORED_ID.fullmatch(label) else own


def _episode(rows: pl.DataFrame, path: Path, options: ImportOptions) -> Episode:
    rows = with_missed_steps(rows)
    columns, label = _columns(rows, path), rows["episode_id"][0]
    columns = {name: values for name, values in columns.items() if not np.isnan(values).all()}
    columns.pop("video_time_s", None)  # The video itself is not in the table.
    actions = _masks(rows, "actions")
    if actions and set(actions) <= {"0", "1"}:  # In `.npz` files, `actions` is the dodge key.
        columns["dodge"], actions = actions.get("1", np.zeros(len(rows))), None
    suspect = _suspect_rows(rows)
    _settle_dodge_prob(columns, suspect, options.dodge_prob, f"{path.name} {label}".strip())
    episode = options.episode(
        columns,
        TABLE,
        path,
        part=label,
        measured_hz=_measure_hz(columns, f"{path} {label}".strip()),
        actions=actions,
        suspect=suspect,
    )
    return episode.renamed(_piece_id(episode, label))


def _suspect_rows(rows: pl.DataFrame) -> dict[str, np.ndarray]:
    suspect = _masks(rows, "flags")
    for who in (x for x in MAX_HP if {f"{x}_hp", f"{x}_max_hp"} <= set(rows.columns)):
        wrong = impossible_hp(rows[f"{who}_hp"].to_numpy(), who, rows[f"{who}_max_hp"].to_numpy())
        suspect["impossible_hp"] = wrong | suspect.get("impossible_hp", False)
    return suspect


def _masks(rows: pl.DataFrame, column: str) -> dict[str, np.ndarray]:
    """From cells such as `[attack, jump]`."""
    if column not in rows.columns:
        return {}
    words = rows[column].str.extract_all(r"""[^\[\],;'"\s][^\[\],;'"]*""")
    names = words.explode().drop_nulls().unique().sort()
    return {name: words.list.contains(name).fill_null(False).to_numpy() for name in names}


def _settle_dodge_prob(
    columns: dict[str, np.ndarray],
    suspect: dict[str, np.ndarray],
    stated: float | None,
    origin: str,
) -> None:
    """Fill in and check `dodge_prob`. It is never inferred, as a table may hold human play."""
    if "dodge" not in columns:
        return
    if stated is not None:
        if "dodge_prob" in columns and not np.allclose(columns["dodge_prob"], stated):
            raise RanniError(
                f"{origin} has its own dodge_prob, not {stated}. Leave out --dodge-prob."
            )
        columns["dodge_prob"] = np.full(len(columns["dodge"]), stated)
    probs = columns.get("dodge_prob")
    if probs is not None and (probs == probs[0]).all() and (stated is not None or 0 < probs[0] < 1):
        # Keys stay as they were through a missed step, so no action was sampled there.
        drawn = ~(np.isnan(columns["dodge"]) | suspect.get("missed_step", False))
        known = {name: values[drawn] for name, values in columns.items()}
        presses = np.array([(known["dodge"] > 0).sum()])
        check_dodge_prob(probs[0], presses, np.array([drawn.sum()]), [origin])
        if is_scripted(known):
            raise scripted_error(origin)


def _measure_hz(columns: dict[str, np.ndarray], origin: str) -> float | None:
    if "time_s" not in columns:
        return None
    time_s = columns["time_s"] = columns["time_s"] - columns["time_s"][0]
    if not (rises := np.diff(time_s) > 0).all():
        raise RanniError(
            f"{origin}: time_s is empty or fails to rise after row {rises.argmin() + 1}. Fix it."
        )
    return measured_hz(time_s)
