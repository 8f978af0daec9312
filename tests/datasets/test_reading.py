import csv
import io
import os
import subprocess
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import polars as pl
import pytest
from support import (
    BIN,
    WINDOWS,
    add,
    columns,
    episode,
    needs_duckdb_patterns,
    needs_jax,
    not_on_windows,
    refused,
    run,
)

import ranni_datasets as api
from ranni_datasets.selection import usable_episodes


def test_each_library_sees_the_same_rows():
    revision = add("d", 1, 2)
    expected = sum(columns(seed)["damage_taken"].sum() for seed in (1, 2))
    assert revision.polars().select(pl.sum("damage_taken")).collect().item() == expected
    assert revision.duckdb().sql("select sum(damage_taken) from steps").fetchall() == [(expected,)]
    assert sum(revision.huggingface()["damage_taken"]) == expected
    assert revision.huggingface("episodes", ["steps"])[0] == {"steps": 60}


def test_windows_are_every_clean_stretch_and_no_other():
    distance = np.full(20, 2.0)
    distance[[5, 12]] = 90, np.nan
    episodes = [episode(1, 20, {"dist_to_boss": distance}), episode(2, 6), episode(3, 3)]
    revision = api.add_episodes("d", episodes, message="")
    batch = next(revision.windows(["step", "dist_to_boss"], steps=4, batch_size=2000))
    assert (np.diff(batch["step"]) == 1).all()
    found = set(zip(batch["step"][:, 0], batch["dist_to_boss"][:, 0] == 2, strict=True))
    assert found == {(x, True) for x in (0, 1, 6, 7, 8, 13, 14, 15, 16)} | {
        (x, False) for x in range(3)
    }
    needs_jax()
    assert jnp.asarray(batch["dist_to_boss"]).shape == (2000, 4)
    with pytest.raises(api.RanniError, match="no 30 clean rows"):
        revision.windows(["step"], steps=30, batch_size=1)


def test_simulated_episodes_are_not_mixed_with_real_ones_unasked():
    assert usable_episodes(add("d", 1, source="simulated")).simulated
    mixed = add("d", 2)
    assert usable_episodes(mixed).episodes["source_name"].to_list() == ["e2"]
    assert len(usable_episodes(mixed, include_simulated=True).ids) == 2


def test_a_query_comes_from_an_argument_a_file_or_standard_input():
    add("d", 1)
    sql = "select count(*) n, 1.5 n, 'nan'::float x from steps; -- all"
    Path("q.sql").write_text(sql, encoding="utf-8-sig")
    for source in (f'"{sql}"', "q.sql", "--file q.sql", "-", ""):
        rows = run(f"datasets sql {source} --dataset d --json", stdin=sql)
        assert rows == [{"n": 60, "n_1": 1.5, "x": None}]
    run("datasets sql 'from steps' --dataset d --out steps.parquet")
    assert len(pl.read_parquet("steps.parquet")) == 60
    assert "nope" in refused("datasets sql 'select nope from steps' --dataset d")


def test_datasets_and_revisions_join():
    first = add("my-data", 1)
    add("my-data", 2)
    sql = 'select source_name from "my-data".episodes anti join old.episodes using (episode_id)'
    assert api.query(sql, ["my-data", f"old={first}"]) == [{"source_name": "e2"}]


@needs_duckdb_patterns
def test_text_stays_text_in_tables_and_spreadsheets(tmp_path, monkeypatch):
    (odd := tmp_path / ("it's [a] x=1" + " *" * (not WINDOWS))).mkdir()
    monkeypatch.chdir(odd)
    add("d", 1, source_name="=cmd() [bold]\x1b[2J")
    query = "datasets sql 'select source_name, -1 n from episodes' --dataset d"
    assert "[bold]" in run(query)
    assert "\x1b" not in run(query)
    assert list(csv.reader(io.StringIO(run(f"{query} --csv"))))[1] == [
        "'=cmd() [bold]\x1b[2J",
        "-1",
    ]


@not_on_windows("pseudo-terminals")
def test_the_prompt_survives_a_mistake():
    add("d", 1)
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"select nope;\nselect count(*) * 1001\nfrom steps;\nexit\n")
    command = [BIN / "datasets", "sql", "--dataset", "d"]
    result = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    assert "nope" in result.stderr
    assert "60060" in result.stdout
