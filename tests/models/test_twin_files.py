import shutil
from pathlib import Path

import polars as pl
import pytest

from ranni_datasets.errors import RanniError
from ranni_models import Twin
from ranni_models.artifacts.folder import TWIN_TABLES
from ranni_models.twin.tables import SHIPPED_TWIN


@pytest.fixture
def folder():
    return shutil.copytree(SHIPPED_TWIN, Path("twin"))


def assert_unchanged(folder):
    twin = Twin.load(folder)
    for name in TWIN_TABLES:
        written = pl.read_csv(SHIPPED_TWIN / f"{name}.csv", infer_schema_length=None)
        assert getattr(twin, name).equals(written)


@pytest.mark.parametrize("decimal", ".,")
def test_a_twin_saved_by_a_spreadsheet_is_the_same_twin(folder, decimal):
    for path in folder.glob("*.csv"):
        header, rows = path.read_text().replace(",", ";").split("\n", 1)
        path.write_text(f"{header}\n{rows.replace('.', decimal)}", "utf-8-sig", newline="\r\n")
    assert_unchanged(folder)


@pytest.mark.parametrize("name", TWIN_TABLES)
def test_a_table_that_is_cut_short_is_refused(folder, name):
    path = folder / f"{name}.csv"
    whole = path.read_bytes()
    line_ends = [place + 1 for place, byte in enumerate(whole[:-1]) if byte == ord("\n")]
    within_lines = [0, 9, len(whole) // 2, len(whole) - 3, len(whole) - 2]
    for length in {*line_ends[:2], *line_ends[-2:], *within_lines}:
        path.write_bytes(whole[:length])
        with pytest.raises(RanniError, match=path.name):
            Twin.load(folder)


def test_edits_take_effect_or_are_refused_by_line(folder):
    def edit(name, change):
        table = pl.read_csv(folder / f"{name}.csv", infer_schema_length=None)
        change(table).write_csv(folder / f"{name}.csv")

    for name in ("moves", "footwork", "staggers"):
        edit(name, pl.DataFrame.reverse)
    assert_unchanged(folder)
    edit("transitions", lambda table: table.with_columns(count_staggered=0, count_far=0))
    edit("abilities", lambda table: table.head(1).with_columns(low=1.0))  # as a profile may
    twin = Twin.load(folder)
    assert (twin.transitions["count_far"].sum(), twin.abilities["low"].to_list()) == (0, [1])
    edit("transitions", lambda table: table.with_columns(count_near=-1))
    with pytest.raises(RanniError, match="line 2: count_near must be a whole number"):
        Twin.load(folder)
