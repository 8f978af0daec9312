"""Kills, full disks and rival writers, each in real processes."""

import itertools
import os
import shutil
import subprocess
import sys

import pytest
from support import BIN, ROOT, WINDOWS, add, names, not_on_windows, write_npz

import ranni_datasets as api

KILLED_WRITE = """
import os, sys
import support
from ranni_datasets.storage import gc as housekeeping

housekeeping.CROWDED_REVISIONS, housekeeping.LOOSE_REVISIONS = 2, 1
remaining = int(sys.argv[1])

def kill_at_the_nth_change(event, arguments):
    global remaining
    if event in ("os.rename", "os.remove", "sqlite3.connect") and ".ranni" in str(arguments[0]):
        remaining -= 1
        if remaining < 0:
            os.kill(os.getpid(), 9)  # SIGKILL. On Windows it ends the process with that status.

sys.addaudithook(kill_at_the_nth_change)
support.add("d", 7)
"""


def python(code, *arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)], env=environment, **options
    )


@pytest.mark.slow
def test_a_kill_at_any_point_of_a_write_leaves_every_revision_whole(workspace, tmp_path):
    earlier = [add("d", seed) for seed in range(7)]  # The eighth also merges shards, and packs.
    outcomes = set()
    # Each early change, and then a sample of the many removals that follow packing.
    for point in itertools.chain(range(16), itertools.count(16, 9)):
        copy = shutil.copytree(workspace, tmp_path / str(point))
        status = python(KILLED_WRITE, point, cwd=copy).wait()
        outcomes.add(len(names("d", copy)))
        api.collect_garbage(workspace=copy)
        assert not list(copy.rglob("*.partial"))
        for count, revision in enumerate(earlier, start=1):
            assert len(api.open_dataset(revision.reference, copy).arrow()) == 60 * count
        assert add("d", 7, workspace=copy).totals()["episodes"] == 8
        if status == 0:
            break
        assert status == (9 if WINDOWS else -9)
    assert outcomes == {7, 8}


@not_on_windows("limit on file sizes")
@pytest.mark.parametrize("limit_bytes", [100, 3000, 9000])
def test_a_full_disk_is_a_clear_error_and_loses_nothing(workspace, limit_bytes):
    first = add("d", 1)
    write_npz("big.npz", 2, steps=4000)
    # Writes past this size fail as they do on a full disk: part-way, with an OSError.
    limit = (
        f"import os, resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit_bytes},) * 2)"
    )
    command = [BIN / "ingest", "import", "big.npz", "--dataset", "d"]
    process = python(
        f"{limit}; os.execv(sys.argv[1], sys.argv[1:])", *command, stderr=subprocess.PIPE, text=True
    )
    message = process.communicate()[1]
    assert process.returncode == 1
    assert "File too large" in message
    assert "Traceback" not in message
    assert api.open_dataset("d").id == first.id
    assert not api.check("d").damage
    assert not list(workspace.rglob("*.partial"))


def test_two_writers_and_a_collector_at_once_lose_no_episode():
    write = (
        "import support, sys\nfor seed in range(int(sys.argv[1]), 30, 2): support.add('d', seed)"
    )
    writers = [python(write, start) for start in (0, 1)]
    while any(writer.poll() is None for writer in writers):
        api.collect_garbage()
    assert [writer.returncode for writer in writers] == [0, 0]
    assert names("d") == sorted(f"e{seed}" for seed in range(30))
    assert not any(api.check(f"d@{row['revision']}").damage for row in api.history("d"))
