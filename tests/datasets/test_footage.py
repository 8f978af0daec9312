"""Other people's footage stays off the Hub, and a dataset works without it."""

import shutil
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import add, episode, run, write_video

import ranni_datasets as api
from ranni_datasets.hub.footage import allows_sharing

REPO = "team/fights"
LINK = "https://videos.invalid/watch?v=1"


def add_clip(seed, source="youtube", licence=None):
    filmed = episode(seed, source=source, licence=licence, source_name=LINK, source_start_s=61.5)
    filmed = filmed._replace(write_video=partial(write_video, times_ms=range(seed + 2)))
    revision = api.add_episodes("d", [filmed], message="")
    return filmed.summary["episode_id"], revision.video(filmed.summary["episode_id"])


def clips_on(hub):
    return {Path(name).name for name in hub.repos[REPO].files if name.startswith("media/")}


@pytest.fixture
def become_colleague(tmp_path, monkeypatch):
    def with_only_the_catalog():
        (tmp_path / "colleague").mkdir()
        shutil.copy("catalog.yaml", tmp_path / "colleague")
        monkeypatch.chdir(tmp_path / "colleague")

    return with_only_the_catalog


def test_only_whole_open_licences_allow_sharing():
    youtube = "Creative Commons Attribution license (reuse allowed)"
    assert all(map(allows_sharing, [youtube, "CC-BY-4.0", "cc by-sa 3.0", "CC0-1.0"]))
    closed = [None, "", "Standard YouTube License", "CC-BY-NC-4.0", "CC BY-ND", "not CC-BY"]
    assert not any(map(allows_sharing, closed))


def test_a_clip_is_sent_only_if_its_licence_or_the_user_allows(hub):
    kept = [add_clip(1)[1], add_clip(2, "video")[1], add_clip(3, licence="CC0")[1]]
    api.tag("d", "mistaken")
    add_clip(3, licence="All rights reserved")
    sent = [add_clip(4, licence="CC-BY-4.0")[1], add_clip(5, "siphon")[1]]
    assert run(f"datasets push --dataset d --repo {REPO} --json")["clips_withheld"] == 3
    assert clips_on(hub) == {path.name for path in sent}
    assert api.push("d").files_sent == 0
    run("datasets push --dataset d --include-footage")
    assert clips_on(hub) == {path.name for path in sent + kept}


def test_everything_works_without_the_withheld_clips(hub, become_colleague, workspace):
    id, clip = add_clip(1)
    api.push("d", REPO)
    become_colleague()
    assert api.pull("d").video(id) is None
    with pytest.raises(api.RanniError, match="--again"):
        api.open_dataset("d").media_path(f"media/{clip.name}")
    for seed in range(10, 18):  # enough to compact the shard
        add("d", seed)
    assert len(api.open_dataset("d").manifest.shards) < 8
    for line in ("merge d --dataset e", "filter 'steps > 0' --dataset e", "gc --keep-last 1"):
        run(f"datasets {line}")
    for line in ("export --out out", "view", "show"):
        run(f"datasets {line} --dataset e")
    audit = api.check("e")
    assert (audit.damage, audit.clips_withheld, audit.episodes) == ([], 1, 9)
    api.push("d", include_footage=True)

    api.pull("d", workspace=workspace)
    api.push("d", include_footage=True, workspace=workspace)
    mended = api.pull("d").video(id)
    assert mended.read_bytes() == clip.read_bytes()
    mended.unlink()
    assert "is missing" in api.check("d").damage[0]


def test_the_viewer_links_to_the_original_of_a_withheld_clip(hub, become_colleague, browser_page):
    add_clip(1)
    api.push("d", REPO)
    become_colleague()
    browser_page.goto(api.write_viewer("d").resolve().as_uri())
    expect(browser_page.locator("#original")).to_have_attribute("href", f"{LINK}#t=61")
    expect(browser_page.locator("#video")).to_be_hidden()
