from pathlib import Path

import polars as pl
import pytest
from support import add, names, refused, run

import ranni_datasets as api


def test_list_log_show_and_diff():
    first = add("d", 1, 2)
    add("d", 3)
    add("d", 1, licence="MIT")
    run(f"datasets tag v1 --dataset {first}")
    assert [(row["dataset"], row["episodes"]) for row in run("datasets list --json")] == [("d", 3)]
    log = run("datasets log --dataset d --json")
    assert [(row["episodes"], row["names"]) for row in log] == [
        (3, ["latest"]),
        (3, []),
        (2, ["v1"]),
    ]
    assert sum(x["steps"] for x in run("datasets show --dataset d --json")["sources"]) == 180
    changes = run("datasets diff d@v1 d --json")
    assert [row["source_name"] for row in changes["added"]] == ["e3"]
    assert [row["columns"] for row in changes["changed"]] == [["licence"]]
    assert "1 removed" in run("datasets diff d d@v1")


def test_a_tag_does_not_move_or_shadow_a_revision_unasked():
    add("d", 1)
    run("datasets tag v1 --dataset d")
    add("d", 2)
    assert "--move" in refused("datasets tag v1 --dataset d")
    assert all("mistaken" in refused(f"datasets tag {x} --dataset d") for x in ("latest", "beef"))
    run("datasets tag v1 --dataset d --move")
    assert names("d@v1") == ["e1", "e2"]


def test_merge_shares_files_and_keeps_each_episode_once():
    a = add("a", 1, 2)
    add("b", 2, 3)
    run("datasets merge a b --dataset both")
    assert names("both") == ["e1", "e2", "e3"]
    assert a.manifest.shards[0] in api.open_dataset("both").manifest.shards


def test_filter_makes_a_new_revision_and_may_look_at_steps():
    first = add("d", 1, 2, 3)
    ever_far = "episode_id in (select episode_id from steps where dist_to_boss > 1)"
    run(f"datasets filter \"source_name <> 'e2' and {ever_far}\" --dataset d")
    assert (names("d"), names(first.reference)) == (["e1", "e3"], ["e1", "e2", "e3"])
    assert "no episodes" in refused("datasets filter false --dataset d")
    assert "--into" in refused(f"datasets filter true --dataset {first}")
    assert "nonsense" in refused("datasets filter nonsense --dataset d")
    Path("ids.csv").write_text("id\nx\n")  # Its path would end up in the revision's message.
    assert "ids.csv" in refused(
        "datasets filter \"episode_id not in (from 'ids.csv')\" --dataset d"
    )


@pytest.mark.parametrize("form", ["parquet", "arrow", "csv"])
def test_export_holds_every_row(form):
    stored = add("d", 1, 2).polars().collect()
    run(f"datasets export --dataset d --out out --format {form}")
    read = {"parquet": pl.read_parquet, "arrow": pl.read_ipc, "csv": pl.read_csv}[form]
    kept = ["episode_id", "step", "hero_hp", "dodge"]
    assert read(f"out/steps.{form}").select(kept).rows() == stored.select(kept).rows()


def test_gc_drops_revisions_only_when_asked_and_never_named_ones():
    tagged, pinned, loose, latest = (add("d", seed) for seed in range(4))
    api.tag(tagged, "v1")
    api.pin(pinned.reference)
    api.filter_episodes("d@latest", "source_name = 'e0'")
    assert run("datasets gc --json")["files"] == 0
    assert run("datasets gc --keep-last 1 --dry-run --json")["revisions"] == 2
    assert not api.check(loose.reference).damage
    assert run("datasets gc --keep-last 1 --json")["files"] == 4
    assert not any(api.check(name).damage for name in ("d", "d@v1", "d@latest"))
    assert "no revision" in refused(f"datasets show --dataset {latest}")
