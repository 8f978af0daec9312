"""The Hub's Xet upload path, and its limit on a folder's files."""

from itertools import count

import pytest
from support import add, names, refused

import ranni_datasets as api

REPO = "team/fights"
SEEDS = count()  # Xet sends no data twice.


@pytest.fixture
def xet_hub(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", False)
    monkeypatch.setenv("HF_XET_CLIENT_RETRY_MAX_ATTEMPTS", "1")
    monkeypatch.setenv("HF_XET_CLIENT_RETRY_BASE_DELAY", "1ms")
    return hub


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("step", ["xet-write-token", "/xorbs/", "/shards"])
def test_a_refusal_on_the_xet_path_is_reported_as_one_and_not_retried(xet_hub, step, status):
    add("d", next(SEEDS))
    xet_hub.fail(step, status, times=20)
    message = refused(f"datasets push --dataset d --repo {REPO}")
    assert all(text in message for text in (f"status {status}", "hf auth login"))
    assert sum("/preupload/" in request for request in xet_hub.requests) == 1
    assert len(xet_hub.repos[REPO].commits) == 1


@pytest.mark.parametrize("fault", [503, "cut"])
def test_a_push_by_xet_survives_a_passing_fault(xet_hub, fault):
    add("d", next(SEEDS))
    xet_hub.fail("xet-write-token", fault, times=3)  # more than the client's own tries
    assert api.push("d", REPO).hub_commit == xet_hub.repos[REPO].head
    assert any("/xorbs/" in request for request in xet_hub.requests)
    assert not any("/blobs/" in request for request in xet_hub.requests)


def test_a_repository_with_full_folders_takes_more_pushes(hub, tmp_path):
    from datasets import load_dataset

    api.tag(add("d", 1), "v1")
    api.push("d", REPO)
    repo = hub.repos[REPO]
    repo.files.update({f"steps/{n:064x}.parquet": b"" for n in range(9_999)})
    repo.files.update({f"revisions/{n:064x}.json": b"" for n in range(9_999)})
    pushed = api.push(add("d", 2))
    assert {path.partition("/")[0] for path in repo.files} >= {"steps-2", "revisions-2"}
    assert api.push("d").files_sent == 0
    assert names(api.pull("d", REPO, tmp_path / "colleague")) == ["e1", "e2"]
    repo.commits[repo.head] = {path: data for path, data in repo.files.items() if data}
    assert len(load_dataset(REPO, "steps", revision=pushed.hub_commit)["train"]) == 120
