"""Reading a twin's CSV tables, which people edit. One that is damaged or cut short is refused.

They carry no checksum, so each is checked against the others.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import HeroProfile
from ranni_datasets.util.csv import LINE, MAX_BYTES, read_text_table
from ranni_datasets.util.files import read_text
from ranni_models.twin.mechanics.distance import (
    NOISE_QUANTILES,
    band_columns,
    phase_names,
    situation_columns,
)
from ranni_models.twin.mechanics.hero import HeroTiming
from ranni_models.twin.mechanics.hits import Iframes, reach_columns

SHIPPED_TWIN = Path(__file__).with_name("margit")

_CELL = ["boss_anim_id", "move_step"]
_BY_STAGGER = ["stagger_lock_steps", "stagger_buffer_steps", "stagger_length_steps"]
_CONSTANTS = [
    *(name for name in HeroTiming._fields if name not in _BY_STAGGER),
    *Iframes._fields,
    *("overrun_effect", "contact_distance", "start_distance", "hero_hp", "boss_hp"),
]
_TEXT = ("name", "stagger", "phase", "basis")
_WHOLE = (
    *_CELL,
    *situation_columns(),
    "next_anim_id",
    "strike",
    "rows",
    "swings",
    "hits",
    "samples",
)
_CURE = "If the file was cut short, restore it or fit the twin again."


def read_tables(folder: Path, hero: HeroProfile) -> dict[str, pl.DataFrame]:
    paths = {name: folder / f"{name}.csv" for name in _columns(hero)}
    tables = {name: _read(paths[name], *columns) for name, columns in _columns(hero).items()}
    for name, rows in (
        ("constants", _CONSTANTS),
        ("staggers", list(hero.staggers)),
        ("footwork", phase_names(hero.staggers)),
    ):
        tables[name] = _in_order(tables[name], rows, paths[name])
    moves = tables["moves"] = tables["moves"].sort(_CELL)
    if len(tables["noise"]) != NOISE_QUANTILES:
        raise RanniError(f"{paths['noise']} needs {NOISE_QUANTILES} rows. {_CURE}")
    _check_moves(moves, tables["transitions"], paths["moves"])
    _require_rows(
        tables["strikes"], moves.select("boss_anim_id", "strike").drop_nulls(), paths["strikes"]
    )
    _check_transitions(tables["transitions"], moves, paths["transitions"])
    _check_abilities(tables["abilities"], hero, paths["abilities"])
    return tables


def _columns(hero: HeroProfile) -> dict[str, tuple[list[str], list[str]]]:
    """For each table, the columns that name a row, and then the rest."""
    motion = [name for part in ("touch", "drift", "spread") for name in band_columns(part)]
    causes = [f"causes_{name}" for name in hero.staggers]
    effects = ["mean_step", "swings", "hits", "damage", "range", *causes, "linger"]
    return {
        "constants": (["name"], ["value"]),
        "staggers": (["stagger"], _BY_STAGGER),
        "strikes": (["boss_anim_id", "strike"], [*effects, *reach_columns(hero.staggers)]),
        "moves": (_CELL, ["rows", *motion, "strike", "strike_share"]),
        "transitions": ([*_CELL, "next_anim_id"], [*situation_columns(), "overrun_steps"]),
        "footwork": (["phase"], motion),
        "noise": (["quantile"], band_columns("noise")),
        "abilities": (["name"], ["low", "high", "basis", "samples"]),
    }


def _read(path: Path, keys: list[str], values: list[str]) -> pl.DataFrame:
    if not path.is_file():
        raise RanniError(f"{path} is missing. Restore it, or fit the twin again.")
    columns = [*keys, *values]
    _check_ending(path)
    table = read_text_table(path, dict(zip(columns, columns, strict=True)), _TEXT)
    if absent := [name for name in columns if name not in table]:
        raise RanniError(f"{path} has no column {absent[0]}. {_CURE}")
    if table.is_empty():
        raise RanniError(f"{path} has no rows. {_CURE}")
    faults = {f"this {' and '.join(keys)} is already above": ~pl.struct(keys).is_first_distinct()}
    for name in columns:
        faults |= _cell_faults(name, "strike_share" in columns)
    for found in table.select(**faults):
        if found.any():
            raise RanniError(
                f"{path}, line {table[LINE].filter(found)[0]}: {found.name}. "
                "Correct it, or fit the twin again."
            )
    return table.select(pl.col(x).cast(pl.Int64) if x in _WHOLE else x for x in columns)


def _cell_faults(name: str, is_moves: bool) -> dict[str, pl.Expr]:
    cell, empty = pl.col(name), pl.col(name).is_null()
    if is_moves and name in ("strike", "strike_share"):  # Most steps of a move have neither.
        empty &= pl.any_horizontal(pl.col("strike", "strike_share").is_not_null())
    faults = {f"{name} is empty": empty}
    if name in _WHOLE:
        whole = (cell == cell.round()) & cell.is_between(-(name.endswith("_id")) * 2**31, 2**31 - 1)
        faults[f"{name} must be a whole number, 0 or more"] = ~whole
    elif name not in _TEXT:
        faults[f"{name} is infinite"] = cell.is_infinite()
    return faults


def _check_ending(path: Path) -> None:
    """With no line break after it, the last number may have lost digits. A fit writes three."""
    if not re.search(
        r"""([\r\n]\s*|[.,]\d{3}|[,;\t"]|assumed\W0)\Z""", read_text(path, MAX_BYTES)[-99:]
    ):
        raise RanniError(
            f"{path} stops in the middle of a line. If it is whole, add a line break at its end. "
            + _CURE
        )


def _in_order(table: pl.DataFrame, names: Sequence[str], path: Path) -> pl.DataFrame:
    key = table.columns[0]
    wanted = pl.DataFrame({key: names})
    _require_rows(table, wanted, path)
    if unknown := [name for name in table[key] if name not in names]:
        raise RanniError(f"{path} has a row {unknown[0]!r}, which a twin does not use. Remove it.")
    return wanted.join(table, on=key, maintain_order="left")


def _require_rows(table: pl.DataFrame, wanted: pl.DataFrame, path: Path) -> None:
    if len(absent := wanted.join(table, on=wanted.columns, how="anti", maintain_order="left")):
        row = ", ".join(f"{name} {value}" for name, value in absent.row(0, named=True).items())
        raise RanniError(f"{path} has no row for {row}, which the twin needs. {_CURE}")


def _check_moves(moves: pl.DataFrame, transitions: pl.DataFrame, path: Path) -> None:
    """Each move must have every step from 0, and each one that a transition names."""
    every_step = moves.select("boss_anim_id", move_step=pl.int_range(pl.len()).over("boss_anim_id"))
    firsts = transitions.select(boss_anim_id="next_anim_id", move_step=pl.lit(0, pl.Int64))
    _require_rows(moves, pl.concat([every_step, transitions.select(_CELL), firsts]), path)


def counted_rows(moves: pl.DataFrame, transitions: pl.DataFrame) -> pl.Series:
    """For each step of each move, how many transitions leave it."""
    counts = transitions.group_by(_CELL).agg(counted=pl.sum_horizontal(situation_columns()).sum())
    return moves.join(counts, on=_CELL, how="left", maintain_order="left")["counted"]


def _check_transitions(transitions: pl.DataFrame, moves: pl.DataFrame, path: Path) -> None:
    """A fit's counts add up to `rows`, so a cut shows in the last step of the last move."""
    cells = moves.with_columns(counted_rows(moves, transitions)).filter(pl.col("rows") > 0)
    # A step seen only once or twice may have led to a move that was never seen again.
    _require_rows(transitions, cells.filter(pl.col("rows") > 2).select(_CELL), path)
    _require_rows(transitions, cells.tail(1).select(_CELL), path)
    unedited = (cells["counted"] == cells["rows"]).sum() > 0.9 * len(cells)
    for last in cells.tail(1).filter(unedited, pl.col("counted") < pl.col("rows")).to_dicts():
        raise RanniError(
            f"{path} counts {last['counted']} ways out of step {last['move_step']} of "
            f"{last['boss_anim_id']}, and moves.csv has {last['rows']} rows there. "
            f"If you meant that, lower `rows` to match. {_CURE}"
        )


def _check_abilities(abilities: pl.DataFrame, hero: HeroProfile, path: Path) -> None:
    """Refuse a cut-off copy of the default table. A short one with its own values is allowed."""
    usual = _read(SHIPPED_TWIN / path.name, *_columns(hero)["abilities"])
    begins_alike = abilities["name"].equals(usual["name"].head(len(abilities)))
    own = abilities.filter(basis="assumed").join(usual, on=["name", "low", "high"], how="anti")
    if begins_alike and own.is_empty():
        _require_rows(abilities, usual.select("name"), path)
