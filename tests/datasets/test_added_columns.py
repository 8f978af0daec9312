"""Shards with fewer columns than today's, or more, and documents from a later version."""

import json

import pyarrow as pa
import pytest
from support import add, episode, names, refused, run

import ranni_datasets as api
from ranni_datasets.schema import SCHEMAS
from ranni_datasets.storage import shards

ABSENT = {"episodes": ["boss", "assumed"], "steps": ["hero_hp", "dist_to_boss", "actions"]}


def add_altered(monkeypatch, alter, seed):
    write = shards._write_table
    with monkeypatch.context() as patch:
        patch.setattr(shards, "_write_table", lambda at, name, x: write(at, name, alter(name, x)))
        return add("d", seed)


def add_older(monkeypatch, seed):
    return add_altered(monkeypatch, lambda name, rows: rows.drop_columns(ABSENT[name]), seed)


@pytest.mark.parametrize("newer", [0, 1, 8], ids=["alone", "mixed", "compacted"])
def test_a_column_that_a_shard_lacks_reads_as_null_everywhere(monkeypatch, newer):
    revision = add_older(monkeypatch, 100)
    for seed in range(newer):
        revision = add("d", seed)
    assert api.check("d").damage == []
    for table, absent in ABSENT.items():
        old_id = episode(100).summary["episode_id"]
        readers = (
            revision.arrow(table),
            revision.polars(table).collect().to_arrow(),
            revision.duckdb().sql(f"from {table}").to_arrow_table(),
            revision.huggingface(table).data.table,
        )
        for rows in readers:
            assert rows.column_names == SCHEMAS[table].names
            assert rows.cast(SCHEMAS[table]).equals(readers[0])
        for row in readers[0].to_pylist():
            assert (row[absent[0]] is None) == (row["episode_id"] == old_id)
    assert revision.arrow("steps", ["hero_hp"])["hero_hp"].null_count == 60


def test_load_dataset_reads_old_and_new_shards_together(monkeypatch, hub):
    from datasets import load_dataset

    add_older(monkeypatch, 100)
    revision = add("d", 1)
    api.push("d", "me/d")
    loaded = load_dataset("me/d", "steps", split="train")
    assert loaded.data.table.to_pylist() == revision.arrow("steps").to_pylist()


def test_a_column_from_a_later_version_is_never_dropped(monkeypatch):
    add_altered(monkeypatch, lambda _, x: x.append_column("flasks", pa.repeat(3, len(x))), 1)
    assert "later version: it has the column 'flasks'" in refused("datasets check --dataset d")
    revision = api.open_dataset("d")
    with pytest.raises(api.RanniError, match="later version"):
        shards.without_episodes(
            revision.store, revision.manifest.shards, {episode(1).summary["episode_id"]}
        )
    assert run("datasets sql 'select min(flasks) n from steps' --dataset d --json") == [{"n": 3}]


@pytest.mark.parametrize("pattern", ["revisions/*.json", "refs.json"])
def test_a_document_from_a_later_version_asks_for_an_upgrade(workspace, pattern):
    add("d", 1)
    (path,) = workspace.glob(f".ranni/datasets/d/{pattern}")
    later = {"format_version": 99, "novelty": 1}
    path.write_text(json.dumps(json.loads(path.read_text()) | later))
    with pytest.raises(api.RanniError, match=r"later version.*Upgrade") as refusal:
        names("d")
    assert "remove it" not in str(refusal.value)
