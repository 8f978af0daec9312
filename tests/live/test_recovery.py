"""Journals that outlive their recorder."""

import json
import shutil
from pathlib import Path

import pytest
from support import add, names, refused, run

from ranni_ingest import recover
from ranni_ingest.journal import Journal
from ranni_ingest.siphon.recovery import store_journal

# As the first release wrote it.
HEADER = {"format_version": 1, "protocol": "siphon", "dataset": "d", "host": "unused:1"}
HEADER |= {"source": "simulated", "boss": "margit", "policy": "random", "step_hz": 9, "speed": 1}
HEADER |= {"bindings": {"W": "move_forward", "LEFT_SHIFT": "dodge"}, "recording_id": None}


def write_journal(name, steps=10, **header):
    folder = Path(".ranni/journals", name)
    folder.mkdir(parents=True)
    (folder / "header.json").write_text(json.dumps(HEADER | header))
    row = {"values": {"HeroHp": 2100, "NpcAnimId": 2003000}, "actions": ["move_forward"]}
    rows = (row | {"step": step, "clock_s": step / 9} for step in range(steps))
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


@pytest.mark.parametrize("left_by", ["a kill after storing", "a missing video, then gc"])
def test_an_episode_that_was_filtered_out_stays_out(left_by):
    add("d", 1)
    folder = write_journal("bad")
    if left_by == "a kill after storing":
        shutil.copytree(folder, "copy")
        recover()
        shutil.copytree("copy", folder)
    else:
        store_journal(Journal(folder), None, keep=True)
    assert names("d") == ["bad", "e1"]
    run("""datasets filter "source_name != 'bad'" --dataset d""")
    add("d", 2)
    if "gc" in left_by:
        run("datasets gc --keep-last 1")
    write_journal("new", steps=12)
    assert len(recover()) == 1
    assert names("d") == ["e1", "e2", "new"]
    assert not folder.exists()


def test_a_later_formats_journal_is_left_alone_and_holds_up_no_other():
    add("d", 1)
    folder = write_journal("a-later", format_version=99, novelty=True)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    write_journal("b-ours", steps=12)
    told = " ".join(refused("ingest recover").split())
    assert "a-later is left as it is" in told and "format version 99" in told
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert names("d") == ["b-ours", "e1"]
    assert recover(strict=False) == []  # as before each recording
