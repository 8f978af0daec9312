"""A dataset that is synced with more than one repository merges with each from the right base."""

import json
import shutil
from pathlib import Path

import pytest
from support import add, names, refused

import ranni_datasets as api

FIRST, SECOND = "team/first", "team/second"

pytestmark = pytest.mark.usefixtures("hub")


def remove(name, workspace=None, into=None):
    return api.filter_episodes("d", f"source_name <> '{name}'", into=into, workspace=workspace)


def forget_all_but_the_last_sync():
    """Format version 1 began with only that one."""
    path = Path(".ranni/datasets/d/refs.json")
    refs = json.loads(path.read_text())
    path.write_text(json.dumps({key: refs[key] for key in ("latest", "tags", "synced")}))


@pytest.mark.parametrize("history", ["whole", "collected", "one sync"])
@pytest.mark.parametrize("pull_first", [False, True])
def test_a_removal_reaches_each_repository_and_stays(tmp_path, history, pull_first):
    api.push(add("d", 1, 2), FIRST)
    api.push(add("d", 3), SECOND)
    remove("e1")
    add("d", 4)
    if history == "collected":
        api.collect_garbage(keep_last=1)
    if history == "one sync":
        forget_all_but_the_last_sync()
    for repo in (FIRST, SECOND):
        if pull_first:
            api.pull("d", repo)
        api.push("d", repo)
        assert names(api.pull("d", repo, tmp_path / repo)) == names("d") == ["e2", "e3", "e4"]


def test_a_removal_survives_a_true_conflict_and_a_correction(tmp_path):
    api.push(add("d", 1, 2), FIRST)
    api.push("d", SECOND)
    remove("e1")
    api.pull("d", FIRST, colleague := tmp_path / "colleague")
    api.push(add("d", 1, 3, workspace=colleague, licence="CC0"))
    assert "Someone else" in refused(f"datasets push --dataset d --repo {FIRST}")
    assert names(api.pull("d", FIRST)) == ["e2", "e3"]
    for repo in (FIRST, SECOND):
        assert api.push("d", repo).revision == api.open_dataset("d").id


def test_an_episode_that_came_round_by_another_repository_stays_removed(tmp_path):
    api.push(add("d", 1), SECOND)
    api.push(add("d", 2), FIRST)
    api.pull("d", FIRST, colleague := tmp_path / "colleague")
    api.push("d", SECOND, workspace=colleague)
    api.push(add("d", 3, workspace=colleague))
    remove("e2")
    assert names(api.pull("d", SECOND)) == ["e1", "e3"]


def test_a_filtered_copy_builds_on_its_source():
    api.push(add("d", 1, 2), FIRST)
    api.push(remove("e1", into="clean"), FIRST)
    assert names(api.pull("clean")) == ["e2"]


def test_an_older_catalog_turns_nothing_back_after_its_revision_was_collected():
    api.push(add("d", 1, 2), FIRST)
    shutil.copy("catalog.yaml", "old.yaml")
    api.push(remove("e1"))
    api.collect_garbage(keep_last=1)
    shutil.copy("old.yaml", "catalog.yaml")
    assert names("d") == ["e2"]


def test_a_repository_that_was_made_again_removes_nothing(hub, tmp_path):
    api.push(add("d", 1), FIRST)
    del hub.repos[FIRST]
    api.push(add("d", 2, workspace=tmp_path / "colleague"), FIRST)
    assert names(api.pull("d")) == ["e1", "e2"]
