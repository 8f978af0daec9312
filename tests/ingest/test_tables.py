from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import refused, run, write_npz

import ranni_datasets as api
from ranni_datasets.util.csv import read_text_table
from ranni_ingest import import_files

CLEAN = (
    "episode_id,step,boss_anim_id,hero_hp,dist_to_boss,dodge\n"
    "a,0,2003000,2100,1.5,0\na,1,2003000,,2.25,1\n"
)
HEADER, FIRST, SECOND = CLEAN.splitlines()
AS_SAVED = {
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "german": CLEAN.replace(",", ";").replace(".", ",").replace("2100", "2.100").encode(),
    "thousands": CLEAN.replace("2003000", '"2,003,000"').encode(),
    "title and gaps": f"My fight\n\n{HEADER}\n{FIRST}\n,,,,,\n\n{SECOND}".encode(),
    "typed": CLEAN.replace("_", " ").title().replace(",", ", ").replace(", ,", ", N/A,").encode(),
    "true and false": CLEAN.replace(",0\n", ",FALSE\n").replace(",1\n", ",TRUE\n").encode(),
    "sorted otherwise": f"{HEADER}\n{SECOND}\n{FIRST}\n".encode(),
    "trailing commas": CLEAN.replace("\n", ",,\n").encode(),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_a_table_as_people_save_it_gives_the_same_rows(content):
    Path("t.csv").write_bytes(content)
    steps = import_files("t.csv", "d").polars().select(HEADER.split(",")[1:]).collect()
    assert steps.rows() == [(0, 2003000, 2100, 1.5, False), (1, 2003000, None, 2.25, True)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("2.25", "far"), "line 3: dist_to_boss 'far'"),
        (CLEAN.replace("2.25", "2,25"), "line 3: more cells"),
        (CLEAN.replace("a,1,", "a,2,"), "step 2 follows step 0"),
        (CLEAN.replace("a,1,", "A,1,"), "number each one's steps alike"),
        (CLEAN.replace("a,1,", ",1,"), "episode_id is empty"),
        (CLEAN.replace("hero_hp", "dodge"), "two columns"),
        ("hero_hp;dist_to_boss\n5;1,234\n", "decimal mark or a thousands separator"),
        (CLEAN.replace("2003000", "2.003E+06"), "rounded"),
        (CLEAN[:-8], "line 3: fewer cells"),
        ("name,age\nx,1\n", "no header"),
        (HEADER, "no rows"),
    ],
)
def test_an_unclear_table_names_its_fault(text, cause):
    Path("t.csv").write_text(text)
    assert cause in refused("ingest import t.csv --dataset d")


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_an_export_imports_as_the_same_episodes(form):
    for seed in (1, 2):
        write_npz(f"in/{seed}.npz", seed)
    original = import_files("in", "d")
    run(f"datasets export --dataset d --out out --format {form}")
    assert import_files("out", "copy").polars().collect().equals(original.polars().collect())
    assert api.query("select distinct step_hz from episodes", "copy") == [{"step_hz": 9}]


def test_upstreams_names_work_in_parquet():
    pl.DataFrame(write_npz("a.npz", 1)).write_parquet("a.data")
    import_files("a.npz", "d")
    assert import_files("a.data", "d").totals()["episodes"] == 1


@given(
    st.lists(st.tuples(st.integers(0, 10**7), st.none() | st.floats(-1e4, 1e4)), min_size=1),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), (";", ".")]),
)
def test_numbers_are_read_exactly_or_refused(rows, marks):
    separator, decimal = marks
    lines = [f"{a}{separator}{'' if b is None else repr(b).replace('.', decimal)}" for a, b in rows]
    Path("t.csv").write_text("\n".join([f"a{separator}b", *lines]))
    try:
        table = read_text_table(Path("t.csv"), {"a": "a", "b": "b"})
    except api.RanniError as error:
        assert "thousands separator" in str(error)
    else:
        assert table.select("a", "b").rows() == rows


@given(
    st.binary(max_size=60)
    | st.text('01,;."\n-e ', max_size=40).map(lambda x: f"hero_hp,dodge\n{x}".encode())
)
def test_any_bytes_are_imported_or_refused_in_words(content):
    Path("t.csv").write_bytes(content)
    try:
        assert not api.check(import_files("t.csv", "d")).damage
    except api.RanniError as error:
        assert "t.csv" in str(error)
