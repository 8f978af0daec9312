import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import add, columns, episode, flip_byte, names, needs_jax, refused, run

import ranni_datasets as api
from ranni_datasets import RanniError, add_episodes, open_dataset
from ranni_datasets.catalog import split_reference
from ranni_datasets.splits import fold_of
from ranni_datasets.storage.manifest import Manifest


def test_the_first_write_makes_a_workspace_that_subfolders_find(workspace, monkeypatch):
    revision = add("d", 1)
    assert (workspace / "catalog.yaml").exists()
    assert (workspace / ".ranni" / ".gitignore").read_text() == "*\n"
    (workspace / "deep").mkdir()
    monkeypatch.chdir(workspace / "deep")
    assert open_dataset("d").id == revision.id


def test_rows_come_back_as_written_with_unknown_as_null():
    stored = add("d", 1).polars().collect()
    for name, values in columns(1).items():
        assert stored[name].to_list() == values.tolist()
    assert stored["dodge_prob"].null_count() == 60
    assert stored["truncated"].to_list() == [False] * 59 + [True]
    assert stored["boss_anim_step"].to_list() == list(range(15)) * 4


def test_the_same_episodes_give_the_same_revision_anywhere(tmp_path):
    assert add("d", 1, 2).id == add("d", 2, 1, 1, workspace=tmp_path / "other").id


def test_ids_and_folds_never_change():
    recorded = {"boss_anim_id": [1, 2], "dist_to_boss": [1.1, np.nan]}
    built = api.build_episode(recorded, source="a", source_name="b", boss="c", step_hz=9)
    assert built.summary["episode_id"] == "7e6d0488dbd5432e"
    assert [fold_of(f"{number:016x}") for number in range(8)] == [0, 2, 4, 3, 0, 1, 0, 1]


def test_every_way_of_naming_a_revision():
    first, second = add("d", 1), add("d", 2)
    api.tag(first.reference, "v1")
    for reference in (first.reference, f"d@{first.id[:6]}", "d@v1"):
        assert names(reference) == ["e1"]
    assert open_dataset("d").id == open_dataset("d@latest").id == second.id
    assert second.manifest.parent == first.id
    assert "no revision 'nope'" in refused("datasets show --dataset d@nope")
    assert "It has: d" in refused("datasets show --dataset other")


def test_writing_leaves_a_pin_and_the_catalogs_comments_alone(workspace):
    first = add("d", 1)
    (workspace / "catalog.yaml").write_text("# ours\ndatasets:\n  d:  # the good one\n")
    run("datasets pin --dataset d")
    second = add("d", 2)
    assert (open_dataset("d").id, open_dataset("d@latest").id) == (first.id, second.id)
    assert all(text in Path("catalog.yaml").read_text() for text in ("# ours", "# the good one"))
    run("datasets pin --dataset d --remove")
    assert open_dataset("d").id == second.id


def test_a_stated_value_corrects_a_guess_but_a_guess_changes_nothing():
    add("d", 1, 2, assumed=["step_hz"])
    corrected = add("d", 1, step_hz=10)
    assert sorted(corrected.arrow("episodes")["step_hz"].to_pylist()) == [9, 10]
    assert add("d", 1, assumed=["step_hz"]).id == corrected.id
    with pytest.raises(RanniError, match="stated step_hz"):
        add("d", 1, assumed=["step_hz"], licence="MIT")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"dodge": np.full(60, 2)}, "dodge cannot be 2"),
        ({"hero_hp": np.full(60, 1.5)}, "hero_hp holds int32"),
        ({"boss_anim_id": np.full(60, 2**40)}, "boss_anim_id holds int32"),
        ({"dist_to_boss": np.zeros(59)}, "equally long"),
        ({"reward": np.full(60, np.inf)}, "reward cannot be inf"),
    ],
)
def test_impossible_values_are_refused(changes, cause):
    with pytest.raises(RanniError, match=cause):
        episode(1, changes=changes)


def test_shards_are_sized_sorted_and_hold_whole_episodes(monkeypatch):
    monkeypatch.setattr("ranni_datasets.storage.shards.SHARD_STEPS", 200)
    revision = add("d", *range(10))
    assert [shard.step_count for shard in revision.manifest.shards] == [240, 240, 120]
    for path in revision.paths("steps"):
        rows = api.connect("d").execute("select episode_id, step from read_parquet(?)", [str(path)])
        assert (found := rows.fetchall()) == sorted(found)
    assert not api.check(revision).damage


@pytest.mark.slow
def test_many_small_recordings_leave_few_files_and_every_revision_opens(workspace):
    revisions = [add("d", seed, steps=10) for seed in range(260)]
    assert len(revisions[-1].manifest.shards) < 16
    assert sum(path.is_file() for path in workspace.rglob("*")) < 320
    api.collect_garbage()
    for count in (1, 7, 100, 260):
        assert len(open_dataset(revisions[count - 1].reference).arrow()) == 10 * count
    assert len(api.history("d")) == 260
    assert api.collect_garbage(keep_last=2).revisions == 258
    assert len(api.history("d")) == 2


@given(st.lists(st.tuples(st.booleans(), st.sets(st.integers(0, 11), min_size=1)), max_size=6))
def test_any_series_of_edits_matches_a_set(tmp_path_factory, edits):
    folder = tmp_path_factory.mktemp("edits")
    expected = {"e99"}
    history = [(add("d", 99, workspace=folder), expected)]
    for adding, seeds in edits:
        labels = {f"e{seed}" for seed in seeds}
        expected = expected | labels if adding else expected - labels
        condition = f"source_name not in {sorted(labels)}"
        edited = (
            add("d", *seeds, workspace=folder)
            if adding
            else api.filter_episodes("d", condition, workspace=folder)
        )
        history.append((edited, expected))
    api.collect_garbage(workspace=folder)
    for revision, labels in history:
        assert names(revision.reference, folder) == sorted(labels)


@given(st.text(max_size=20) | st.from_regex(r"[a-z./@\\-]{1,8}", fullmatch=True))
def test_no_reference_names_a_path(reference):
    try:
        parts = split_reference(reference)
    except RanniError:
        return
    assert "@".join(filter(None, parts)) == reference
    assert all(Path(part).name == part and part[0] != "." for part in filter(None, parts))


@pytest.mark.parametrize("path", ["../../x.parquet", "/etc/passwd", f"steps/{'a' * 64}.p/../x"])
def test_a_manifest_cannot_point_outside_the_store(path):
    content = add("d", 1).manifest.model_dump(mode="json")
    content["shards"][0]["steps"]["path"] = path
    with pytest.raises(RanniError, match="path"):
        Manifest.parse(json.dumps(content).encode(), "manifest")


def test_an_edited_or_later_manifest_is_refused():
    revision = add("d", 1)
    path = revision.store.manifest_path("d", revision.id)
    original = path.read_text()
    path.write_text(original.replace('"Add"', '"Edit"'))
    assert "does not match its id" in refused("datasets show --dataset d")
    path.write_text(original.replace('"format_version": 1', '"format_version": 2, "new": 1'))
    assert "Upgrade" in refused("datasets show --dataset d")


def test_a_flipped_byte_is_refused_by_name_before_anything_reads_it():
    (path,) = add("d", *range(40), steps=200).paths("steps")
    flip_byte(path)
    for command in ("datasets check", "datasets sql 'from steps'", "rl train --out run"):
        if command.startswith("rl"):
            needs_jax()
        assert path.name in refused(f"{command} --dataset d")
    assert not Path("run").exists()


def test_a_failure_part_way_through_adds_nothing():
    first = add("d", 1)

    def episodes():
        yield episode(2)
        raise RanniError("broken")

    with pytest.raises(RanniError):
        add_episodes("d", episodes(), message="")
    assert open_dataset("d").id == first.id
