"""Rows that belong to no episode go wherever the dataset does."""

import polars as pl
import pyarrow as pa
import pytest
from support import episode, flip_byte, refused, run

import ranni_datasets as api


def add_game(number, workspace=None):
    rows = {"order": pa.table({"game": [number]})}  # a word of SQL's
    return api.add_episodes("d", [episode(number)], rows=rows, message="", workspace=workspace)


def test_they_are_shown_and_exported_and_the_export_imports():
    add_game(1), add_game(2)
    assert run("datasets show --dataset d --json")["extra_tables"] == [
        {"table": "order", "rows": 2}
    ]
    run("datasets export --dataset d --out out")
    assert sorted(pl.read_parquet("out/tables/order.parquet")["game"]) == [1, 2]
    assert run("ingest import out --dataset again --json")["episodes"] == 2


def test_a_damaged_one_fails_the_check():
    revision = add_game(1)
    (file,) = revision.manifest.tables["order"]
    flip_byte(revision.store.objects / file.path)
    assert file.sha256 in refused("datasets check --dataset d")


@pytest.mark.usefixtures("hub")
def test_a_merge_with_the_hub_keeps_the_rows_of_both_sides(tmp_path):
    colleague = tmp_path / "colleague"
    api.push(add_game(1), "team/games")
    api.pull("d", "team/games", colleague)
    api.push(add_game(2, colleague))
    add_game(3)
    rows = api.query('from "order" order by game', api.pull("d"))
    assert [row["game"] for row in rows] == [1, 2, 3]
