"""`gc`, `view` and `sql --out` remove and replace only what is theirs to."""

import json
from functools import partial
from pathlib import Path

import pytest
from support import add, episode, names, needs_duckdb_patterns, not_on_windows, refused, run

import ranni_datasets as api


def write_card(path, revision, encoding="utf-8", **more):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    card = {"provenance": {"dataset": revision.name, "revision": revision.id}} | more
    Path(path).write_text(json.dumps(card), encoding)


@not_on_windows("symlinks, without a privilege")
def test_gc_keeps_what_runs_and_models_record_in_every_dataset(tmp_path):
    d, e = ([add(name, first + n) for n in range(6)] for name, first in (("d", 0), ("e", 10)))
    write_card("runs/a/run.json", d[0], config={"init": str(tmp_path / "origin"), "task": "dodge"})
    write_card("runs/a/folds/1/world/model.json", e[0])
    write_card(tmp_path / "origin/run.json", d[1])
    write_card(tmp_path / "disk/seed-1/twin/model.json", e[1], "utf-16")
    Path("linked").symlink_to(tmp_path / "disk")
    (tmp_path / "disk/loop").symlink_to(tmp_path / "disk")
    Path("runs/a/verdict.json").write_text(f'{{"dataset": "{e[2].reference}", "cut sho')
    assert api.collect_garbage(keep_last=1, dry_run=True).revisions == 5
    run("datasets gc --keep-last 1")
    for name, kept in (("d", [d[0], d[1], d[5]]), ("e", [*e[:3], e[5]])):
        assert {row["revision"] for row in api.history(name)} == {one.id for one in kept}
        assert not any(api.check(one.reference).damage for one in kept)
    Path("linked").unlink()
    assert api.collect_garbage(keep_last=1).revisions == 1


def record(*seeds):
    for seed in seeds:
        video = partial(Path.write_bytes, data=f"screen {seed}".encode())
        api.add_episodes("d", [episode(seed)._replace(write_video=video)], message="")


def shared_files():
    return sorted(path.read_text() for path in Path("d_videos").glob("*"))


def test_a_view_leaves_only_its_own_videos_and_the_users_files():
    record(1, 2, 3)
    api.write_viewer("d")
    Path("d_videos/holiday.mp4").write_text("mine")
    Path(f"d_videos/{'a' * 64}.mp4").write_text("mine too")
    run("""datasets view --dataset d --where "source_name <> 'e1'" """)
    assert shared_files() == ["mine", "mine too", "screen 2", "screen 3"]
    assert names(api.filter_episodes("d", "source_name = 'e3'")) == ["e3"]
    api.collect_garbage(keep_last=1)
    api.write_viewer("d")
    assert shared_files() == ["mine", "mine too", "screen 3"]


@pytest.mark.parametrize("edited", ["d.html", "d_videos/*"])
def test_a_view_replaces_an_edited_file_only_by_force(edited):
    record(1)
    api.write_viewer("d")
    (path,) = Path().glob(edited)
    path.write_text("edited")
    record(2)
    command = """datasets view --dataset d --where "source_name = 'e2'" """
    assert "--force" in refused(command)
    assert (path.read_text(), len(shared_files())) == ("edited", 1)
    run(f"{command} --force")
    assert shared_files() == ["screen 2"]


@needs_duckdb_patterns
def test_sql_replaces_its_own_result_and_never_an_input():
    add("d", 1)
    sql = "datasets sql --dataset d --out rows.csv"
    for number in (1, 2):
        run(f"{sql} 'select {number} as n'")
    assert Path("rows.csv").read_text() == "n\n2\n"
    Path("rows.csv").write_text("select 3 as n")
    assert "--force" in refused(f"{sql} 'select 4 as n'")
    for source in ("--file rows.csv", "\"from 'rows.csv'\"", "\"from read_csv('r*.csv')\""):
        assert "input" in refused(f"{sql} {source} --force")
    assert Path("rows.csv").read_text() == "select 3 as n"
    run(f"{sql} 'select 4 as n' --force")
    assert Path("rows.csv").read_text() == "n\n4\n"
