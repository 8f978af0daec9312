"""The real Hub clients, against the loopback stand-in."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest
from support import add, episode, flip_byte, names, program, refused, run, write_video

import ranni_datasets as api

REPO = "team/fights"


@pytest.fixture
def colleague(tmp_path):
    def with_our_catalog():
        (tmp_path / "colleague").mkdir(exist_ok=True)
        shutil.copy("catalog.yaml", tmp_path / "colleague")
        return tmp_path / "colleague"

    return with_our_catalog


def test_a_push_is_one_private_commit_of_only_what_is_new(hub):
    add("d", 1)
    pushed = run(f"datasets push --dataset d --repo {REPO} --json")
    repo = hub.repos[REPO]
    assert (repo.private, len(repo.commits), pushed["hub_commit"]) == (True, 2, repo.head)
    assert repo.head in Path("catalog.yaml").read_text()
    assert api.push("d").files_sent == 0
    add("d", 2)
    hub.requests.clear()
    api.push("d")
    assert sum(request.startswith("PUT /blobs") for request in hub.requests) == 2
    api.push("d", public=True)
    assert (repo.private, len(repo.commits)) == (False, 3)


def test_a_public_or_foreign_repository_is_not_written_to_unasked(hub):
    from huggingface_hub import HfApi

    add("d", 1)
    HfApi().create_repo(REPO, repo_type="dataset", private=False)
    assert "--public" in refused(f"datasets push --dataset d --repo {REPO}")
    hub.repos[REPO].commit({"README.md": b"mine"})
    assert "did not write" in refused(f"datasets push --dataset d --repo {REPO} --public")
    assert hub.repos[REPO].files == {"README.md": b"mine"}


def test_the_card_describes_the_data_and_nothing_private_is_sent(hub, workspace):
    add("d", 1, licence="CC-BY-4.0 | <script>\n# x")
    api.push("d", REPO)
    card = hub.repos[REPO].files["README.md"].decode()
    assert all(
        text in card for text in ("boss_anim_step", "CC-BY-4.0 \\| \\<script\\> # x", "mean")
    )
    sent = b"".join(hub.repos[REPO].files.values())
    assert all(
        secret.encode() not in sent for secret in (str(workspace.parent), os.environ["HF_TOKEN"])
    )


def test_plain_load_dataset_opens_each_pushed_commit(hub):
    from datasets import load_dataset

    add("d", 1)
    first = api.push("d", REPO)
    add("d", 2)
    api.filter_episodes("d", "source_name = 'e2'")
    add("d", 3)
    second = api.push("d")
    assert len(load_dataset(REPO, "steps", revision=first.hub_commit)["train"]) == 60
    episodes = load_dataset(REPO, "episodes", revision=second.hub_commit)["train"]
    assert sorted(episodes["source_name"]) == ["e2", "e3"]


def test_the_catalog_alone_gives_the_same_bytes_whatever_is_pushed_later(hub, colleague):
    filmed = episode(1)._replace(write_video=partial(write_video, times_ms=[0, 50]))
    ours = api.add_episodes("d", [filmed], message="")
    api.push("d", REPO)
    folder = colleague()
    add("d", 2)
    api.push("d")
    theirs = api.open_dataset("d", folder)
    assert theirs.id == ours.id
    id = filmed.summary["episode_id"]
    assert theirs.video(id).read_bytes() == ours.video(id).read_bytes()
    assert names("d", colleague()) == ["e1", "e2"]  # and a newer catalog gives the newer data


def test_pins_and_tags_travel_and_offline_a_pin_is_exact_or_an_error(hub, colleague):
    tagged, pinned, _ = (add("d", seed) for seed in range(3))
    api.tag(tagged, "v1")
    api.pin(pinned.reference)
    api.push("d", REPO)
    folder = colleague()
    assert names("d@v1", folder) == ["e0"]

    def offline():
        command = [*program("datasets"), "show", "--dataset", "d"]
        environment = os.environ | {"HF_HUB_OFFLINE": "1"}
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    assert "must be downloaded" in offline().stderr
    assert api.open_dataset("d", folder).id == pinned.id
    assert pinned.id in offline().stdout


def test_a_damaged_download_is_refused_and_a_damaged_file_here_is_mended(hub, colleague):
    (path,) = add("d", 1).paths("steps")
    api.push("d", REPO)
    flip_byte(path)
    api.pull("d")
    assert not api.check("d").damage
    hub.repos[REPO].files[f"steps/{path.name}"] += b"x"
    with pytest.raises(api.DamagedDataError, match=path.name):
        api.pull("d", workspace=colleague())
    assert api.list_datasets(colleague())[0]["revision"] is None


@pytest.mark.parametrize("during_our_commit", [False, True])
def test_a_concurrent_push_is_detected_and_loses_neither_side(hub, colleague, during_our_commit):
    add("d", 1, 2)
    api.push("d", REPO)
    folder = colleague()
    api.filter_episodes("d", "source_name <> 'e1'", workspace=folder)
    add("d", 3, workspace=folder)
    add("d", 4)
    their_push = partial(api.push, "d", workspace=folder)
    hub.fail("POST .*/commit/", their_push) if during_our_commit else their_push()
    assert "Someone else has pushed" in refused("datasets push --dataset d")
    run("datasets pull --dataset d")
    run("datasets push --dataset d")
    api.pull("d", workspace=folder)
    assert names("d") == names("d", folder) == ["e2", "e3", "e4"]
    assert api.open_dataset("d").id == api.open_dataset("d", folder).id


@pytest.mark.parametrize("fault", [412, 429, 503, "cut", "cut after"])
def test_a_passing_fault_of_the_commit_still_gives_exactly_one(hub, fault):
    add("d", 1)
    hub.fail("POST .*/commit/", fault)
    assert api.push("d", REPO).hub_commit == hub.repos[REPO].head
    assert (len(hub.repos[REPO].commits), hub.faults) == (2, [])


@pytest.mark.parametrize("fault", [429, 503, "cut"])
def test_transfers_survive_passing_faults(hub, colleague, fault):
    ours = add("d", 1)
    for request in ("PUT /blobs", "GET /api/datasets/team/fights$", "GET .*/resolve/.*parquet"):
        hub.fail(request, fault)
    api.push("d", REPO)
    assert api.pull("d", workspace=colleague()).id == ours.id
    assert hub.faults == []


def test_lasting_faults_are_clear_errors_and_record_nothing(hub):
    add("d", 1)
    hub.fail("POST .*/commit/", 503, times=9)
    assert "kept failing" in refused(f"datasets push --dataset d --repo {REPO}")
    assert "hub_commit" not in Path("catalog.yaml").read_text()
    assert "hf auth login" in refused("datasets pull --dataset x --repo team/absent")
    assert "--repo" in refused("datasets pull --dataset x")
    assert "OWNER/NAME" in refused("datasets pull --dataset x --repo 'a b/c/d'")


@pytest.mark.parametrize("write", ["add", "merge"])
def test_a_first_write_builds_on_what_the_catalog_records(hub, colleague, write):
    api.push(api.pin(add("d", 1, 2).reference), REPO)
    there = colleague()
    assert names("d", there) == ["e1", "e2"]  # only the pin so far
    assert api.list_datasets(there)[0]["episodes"] == 2
    added = add("d" if write == "add" else "more", 3, workspace=there)
    written = added if write == "add" else api.merge([added], "d", there)
    assert names(written) == ["e1", "e2", "e3"]


def test_a_write_is_kept_while_the_hub_is_down_and_merged_later(hub, colleague):
    api.push(add("d", 1), REPO)
    there = colleague()
    hub.fail(".", 503, times=4)
    assert names(add("d", 2, workspace=there)) == ["e2"]
    assert names(api.pull("d", workspace=there)) == ["e1", "e2"]
