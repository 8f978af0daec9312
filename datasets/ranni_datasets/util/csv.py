"""Reading CSV as people and spreadsheets save it. An ambiguous cell is refused, by line."""

import csv
import re
from collections.abc import Callable, Collection
from pathlib import Path

import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.util.files import read_text

MAX_BYTES = 512 * 2**20
HEADER_LINES = 50
LINE = "line"

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-"]
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def column_key(name: str) -> str:
    """Equal for every spelling of a name: `Boss Anim ID`, `boss_anim_id`, `BossAnimId`."""
    return re.sub(r"[\W_]", "", name).lower()


def read_text_table(
    path: Path,
    names: dict[str, str],
    text_columns: Collection[str] = (),
    on_unknown: Callable[[list[str]], None] = lambda _: None,
) -> pl.DataFrame:
    """Read the columns that `names` maps to new names, plus `line`. Non-text ones are floats."""
    known = {column_key(written): wanted for written, wanted in names.items()}
    text = read_text(path, MAX_BYTES).replace("\r\n", "\n").replace("\r", "\n")
    skipped, separator, header = find_header(text, known, path)
    wanted = [known.get(column_key(name)) for name in header]
    if repeated := [name for name in wanted if name and wanted.count(name) > 1]:
        raise RanniError(f"{path} has two columns for {repeated[0]}. Remove one.")
    on_unknown([name for name, use in zip(header, wanted, strict=True) if name.strip() and not use])
    body = "".join(text.split("\n", skipped + 1)[skipped + 1 :])
    del text
    width = max(place for place, name in enumerate(header) if name.strip()) + 1
    cells = _read_cells(body, separator, skipped + 1, width, path)
    del body
    kept = {name: pl.nth(place) for place, name in enumerate(wanted) if name}
    cells = cells.select(**kept).with_row_index(LINE, skipped + 2)
    cells = cells.with_columns(
        pl.col(x).str.replace_all(r"\s+", " ") for x in kept if x in text_columns
    )
    cells = cells.filter(pl.any_horizontal(pl.col(*kept).is_not_null()))
    return _parse_numbers(
        cells, [name for name in kept if name not in text_columns], separator, path
    )


def find_header(text: str, known: Collection[str], path: Path) -> tuple[int, str, list[str]]:
    """The first line that names our columns. Titles and notes may stand above it."""
    for number, line in enumerate(text[: 2**16].split("\n")[:HEADER_LINES]):
        readings = {
            mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True))
            for mark in ",;\t|"
        }
        found = {
            mark: sum(column_key(x) in known for x in cells) for mark, cells in readings.items()
        }
        separator = max(found, key=found.__getitem__)
        if found[separator] >= min(2, len(readings[separator])) and found[separator]:
            return number, separator, readings[separator]
    raise RanniError(
        f"{path} has no header row with column names that we know. See docs/import.md."
    )


def _read_cells(body: str, separator: str, skipped: int, width: int, path: Path) -> pl.DataFrame:
    # One spare column shows a row with too many cells, which would otherwise be misread.
    schema = {str(place): pl.String for place in range(width + 1)}
    try:
        cells = pl.read_csv(
            f"{separator.join(schema)}\n{body}".encode(),
            separator=separator,
            schema=schema,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0][:200]
        raise RanniError(
            f"{path} is not a well-formed table ({cause}). Check its quotes."
        ) from error
    cells = cells.select(pl.all().str.strip_chars().str.strip_chars('"').replace("", None))
    if (long := cells[str(width)].is_not_null().arg_true()).len():
        raise RanniError(
            f"{path}, line {long[0] + skipped + 1}: more cells than the header has names. "
            f"Is a {separator!r} part of a value? Put that value in quotes."
        )
    if cells[str(width - 1)].has_nulls():
        lines = pl.Series(re.sub(r'"[^"]*"', "x", body).split("\n"))
        filled = lines.str.strip_chars(f" {separator}") != ""
        short = (filled & (lines.str.count_matches(separator, literal=True) < width - 1)).arg_true()
        if short.len():
            raise RanniError(
                f"{path}, line {short[0] + skipped + 1}: fewer cells than the header has names. "
                "Complete that line, or remove it."
            )
    return cells


def _parse_numbers(
    cells: pl.DataFrame, names: list[str], separator: str, path: Path
) -> pl.DataFrame:
    """One decimal mark must fit the whole file. If both do and it matters, the file is refused."""
    _refuse_rounded(cells, names, path)
    plain = cells.select(pl.col(name).cast(pl.Float64, strict=False) for name in names)
    if separator == "," and plain.null_count().equals(cells.select(names).null_count()):
        return cells.with_columns(plain.fill_nan(None))
    spelt = pl.col(names).str.to_lowercase().replace(_MISSING, None).replace(_TRUTH)
    cells = cells.with_columns(spelt.str.replace("\u2212", "-"))
    point, comma = (cells.select(_number(name, *marks) for name in names) for marks in (".,", ",."))
    point_faults, comma_faults = (
        _where(cells, {name: cells[name].is_not_null() & parsed[name].is_null() for name in names})
        for parsed in (point, comma)
    )
    if point_faults and comma_faults:
        fault = max(point_faults, comma_faults)
        raise RanniError(
            f"{path}, {fault[1]} is not a number. Correct it, or leave the cell empty."
        )
    if not point_faults and not comma_faults and separator != ",":
        differing = {name: point[name].ne_missing(comma[name]) for name in names}
        if unclear := _where(cells, differing):
            raise RanniError(
                f"{path}, {unclear[1]} could hold a decimal mark or a thousands separator. "
                "Save the file without thousands separators, with commas between the cells."
            )
    return cells.with_columns(comma if point_faults else point)


def _refuse_rounded(cells: pl.DataFrame, names: list[str], path: Path) -> None:
    """A spreadsheet saves a long id or timestamp as it shows it: 1.79E+15."""
    for name in names:
        if cells[name].str.contains("E+", literal=True).any():
            decimals = cells[name].str.extract(r"[.,](\d*)E").str.len_chars().fill_null(0)
            exponent = cells[name].str.extract(r"\dE\+(\d+)$").cast(pl.Int64, strict=False)
            if rounded := _where(cells, {name: exponent > decimals}):
                raise RanniError(
                    f"{path}, {rounded[1]} was rounded by a spreadsheet. Use the original."
                )


def _number(name: str, decimal: str, thousands: str) -> pl.Expr:
    gap = f"[{thousands} '\u2019\u00a0\u202f]"
    whole = rf"(\d*|[1-9]\d{{0,2}}({gap}\d{{3}})+)"
    fits = pl.col(name).str.contains(rf"^[-+]?{whole}([{decimal}]\d*)?(e[-+]?\d+)? ?%?$")
    digits = pl.col(name).str.replace_all(f"{gap}|%", "").str.replace(decimal, ".", literal=True)
    scale = pl.when(pl.col(name).str.ends_with("%")).then(100).otherwise(1)
    return pl.when(fits).then(digits.cast(pl.Float64, strict=False) / scale).alias(name)


def _where(cells: pl.DataFrame, masks: dict[str, pl.Series]) -> tuple[int, str] | None:
    """The first cell that any mask marks: its row, and a description for an error message."""
    firsts = [(mask.arg_true()[0], name) for name, mask in masks.items() if mask.any()]
    if not firsts:
        return None
    row, name = min(firsts)
    return row, f"line {cells[LINE][row]}: {name} {cells[name][row]!r:.40}"
