"""Nothing becomes public unless the user said so, for that data and that repository."""

import io
import re
import shutil
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import add, episode, names, refused, run

import ranni_datasets as api

OURS, OPEN = "team/fights", "world/fights"


def record(seed, dataset="d", source="siphon", **details):
    """An episode whose video is the bytes `screen SEED`."""
    video = partial(Path.write_bytes, data=f"screen {seed}".encode())
    filmed = episode(seed, source=source, **details)._replace(write_video=video)
    return api.add_episodes(dataset, [filmed], message="Record")


def exposed(hub):
    """All that a stranger can read, in any commit of any repository, as text."""
    repos = (repo for repo in hub.repos.values() if not repo.private)
    files = {file for repo in repos for commit in repo.commits.values() for file in commit.items()}
    return "\n".join(
        str(pq.read_table(io.BytesIO(content)).to_pylist())
        if path.endswith(".parquet")
        else content.decode()
        for path, content in files
    )


def follow_the_cure(message):
    run(re.search(r"`(datasets push --dataset .*)`", message)[1].replace("OWNER/NEW", "team/new"))


def test_pulling_a_public_repository_does_not_redirect_a_push(hub, tmp_path):
    api.push(add("d", 9, workspace=tmp_path / "stranger"), OPEN, public=True)
    api.push(record(1), OURS)
    run(f"datasets pull --dataset d --repo {OPEN}")
    hub.requests.clear()
    assert (names("d"), hub.requests) == (["e1", "e9"], [])
    assert api.push("d").repo == OURS
    assert "is public" in refused(f"datasets push --dataset d --repo {OPEN}")
    assert "screen 1" not in exposed(hub)


@pytest.mark.parametrize("route", ["pulled", "shared catalog", "made public", "published before"])
def test_every_push_that_adds_to_a_public_repository_must_say_so(hub, tmp_path, route):
    owner = tmp_path / "stranger" if route in ("pulled", "shared catalog") else None
    api.push(add("d", 9, workspace=owner), OPEN, public=route != "made public")
    hub.repos[OPEN].private = False
    if route == "pulled":
        api.pull("d", OPEN)
    if route == "shared catalog":
        shutil.copy(tmp_path / "stranger/catalog.yaml", ".")
    assert api.push("d").files_sent == 0
    api.merge([record(1, "private")], "d")
    assert "--public" in refused("datasets push --dataset d")
    assert "screen 1" not in exposed(hub)
    run("datasets push --dataset d --public")
    assert "screen 1" in exposed(hub)


@pytest.mark.parametrize("kept_by", ["nothing", "gc", "tag", "pin"])
def test_a_removed_recording_does_not_go_public(hub, tmp_path, kept_by):
    record(1)
    api.push(both := record(2, source_name="my diary"), OURS)
    api.push(api.filter_episodes("d", "source_name <> 'my diary' and source = 'siphon'"))
    if kept_by == "gc":
        api.collect_garbage(keep_last=1)
    if kept_by == "tag":
        api.tag(both, "both")
    if kept_by == "pin":
        api.pin(both.reference)
    follow_the_cure(refused("datasets push --dataset d@latest --public"))
    public, removed_id = exposed(hub), episode(2).summary["episode_id"]
    assert "screen 1" in public
    assert "source = 'siphon'" in public
    assert [x for x in ("screen 2", "my diary", removed_id) if x in public] == []
    assert names(api.pull("d", "team/new", tmp_path / "reader")) == ["e1"]


def test_only_the_named_revision_goes_public_and_the_hub_is_never_turned_back(hub, tmp_path):
    api.tag(first := record(1), "v1")
    second = record(2)
    record(3, licence="Not for sharing")
    api.push(second, OPEN, public=True)
    assert [x for x in ("screen 3", "Not for sharing") if x in exposed(hub)] == []
    assert names(api.pull("d@v1", OPEN, tmp_path / "reader")) == ["e1"]
    assert api.push(first, public=True).revision == second.id
    third = api.open_dataset("d")
    record(4)
    assert api.push(third, public=True).revision == third.id
    assert "screen 4" not in exposed(hub)
    assert names(api.pull("d")) == ["e1", "e2", "e3", "e4"]


def test_a_history_that_only_grew_may_go_public_though_it_was_compacted(hub):
    api.push(record(0), OURS)
    for seed in range(1, 9):
        latest = record(seed)
    api.push("d")
    api.collect_garbage(keep_last=1)
    assert len(latest.manifest.shards) < 8
    api.push("d", public=True)
    assert not hub.repos[OURS].private


@pytest.mark.parametrize("change", ["extra rows", "steps"])
def test_rows_that_the_named_revision_lacks_keep_a_repository_private(hub, change):
    api.push(named := add("d", 1), OURS)
    if change == "steps":
        before = episode(1)
        place = before.steps.schema.get_field_index("hero_fp")
        steps = before.steps.set_column(place, "hero_fp", pa.array(range(60), pa.int32()))
        api.add_episodes("d", [before._replace(steps=steps)], message="", replace=True)
    else:
        api.add_episodes("d", [], message="", rows={"notes": pa.table({"text": ["secret"]})})
    api.push("d")
    assert "stays private" in refused(f"datasets push --dataset {named} --public")
    assert exposed(hub) == ""


def test_clips_that_were_sent_privately_need_the_option_again_to_go_public(hub):
    api.push(record(1, source="youtube"), OURS, include_footage=True)
    follow_the_cure(refused("datasets push --dataset d --public"))
    assert "screen 1" not in exposed(hub)
    api.push("d", OURS, public=True, include_footage=True)
    assert "screen 1" in exposed(hub)


@pytest.mark.parametrize("where", ["newest commit", "deleted", "branch"])
def test_what_other_tools_wrote_keeps_a_repository_private(hub, where):
    api.push(record(1), OURS)
    repo = hub.repos[OURS]
    clean = repo.files
    if where == "branch":
        repo.branches["draft"] = "f" * 40
    else:
        repo.commit(clean | {"diary.txt": b"secret"})
    if where == "deleted":
        repo.commit(clean)
    follow_the_cure(refused("datasets push --dataset d --public"))
    assert repo.private
