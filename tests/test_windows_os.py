"""What differs on Windows. Tests that need its rules skip elsewhere, and run under Wine."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from live_support import PATIENT_INGEST
from support import WINDOWS, add, program
from udp_support import until

from ranni_datasets import RanniError, export_dataset, open_dataset
from ranni_datasets.util import files
from ranni_ingest import recover
from ranni_ingest.journal import Header, Journal
from ranni_rl import Faults, StandIn, TrainConfig
from ranni_rl.runs.folder import LOCK, starting

only_on_windows = pytest.mark.skipif(not WINDOWS, reason="needs Windows, or Wine")

# As Windows closes a console: a new thread runs CtrlRoutine, and when it returns the process ends.
CLOSING_CONSOLE = """
import ctypes, os, threading, time
from ranni_datasets.util import interrupts

def close_when_asked():
    while not os.path.exists("close"):
        time.sleep(0.05)
    kernel, pointer = ctypes.WinDLL("kernelbase"), ctypes.c_void_p
    kernel.CreateThread.restype = pointer
    thread = kernel.CreateThread(None, pointer(0), kernel.CtrlRoutine, pointer(2), 0, None)
    kernel.WaitForSingleObject(pointer(thread), -1)
    os.kill(os.getpid(), 9)

interrupts.CLOSE_GRACE_S = 120  # for a busy machine
threading.Thread(target=close_when_asked, daemon=True).start()
"""


@pytest.fixture
def read_elsewhere(monkeypatch):
    """Opens a file as a reader would. With `briefly`, it is closed once the writer has waited."""
    readers = []

    def start(path, briefly):
        readers.append(reader := Path(path).open("rb"))  # noqa: SIM115
        monkeypatch.setattr(files, "sleep", lambda _: briefly and reader.close())

    yield start
    for reader in readers:
        reader.close()


def test_a_file_is_replaced_once_its_reader_has_closed_it(read_elsewhere):
    files.write_bytes(path := Path("out"), b"old")
    read_elsewhere(path, briefly=True)
    files.write_bytes(path, b"new")
    assert path.read_bytes() == b"new"


@only_on_windows
def test_a_file_that_stays_open_is_kept_and_named_unless_it_would_not_change(read_elsewhere):
    files.write_bytes(path := Path("out"), b"old")
    read_elsewhere(path, briefly=False)
    files.write_bytes(path, b"old")
    with pytest.raises(RanniError, match="out is open in another program"):
        files.write_bytes(path, b"new")
    assert {x.name: x.read_bytes() for x in Path().iterdir()} == {"out": b"old"}


def test_a_journal_is_discarded_though_it_was_being_synced(read_elsewhere):
    names = dict.fromkeys(("dataset", "host", "source", "boss", "policy"), "x")
    journal = Journal.create(Header(protocol="siphon", step_hz=9, bindings={}, **names), None)
    journal.append({})
    read_elsewhere(journal.folder / "rows.jsonl", briefly=True)
    journal.discard()
    assert not list(journal.folder.parent.iterdir())


def test_an_arrow_export_can_be_repeated():
    export_dataset(add("d", 1), "out", "arrow")
    first = Path("out/steps.arrow").read_bytes()
    export_dataset(add("d", 2), "out", "arrow")
    assert len(Path("out/steps.arrow").read_bytes()) > len(first)


def test_a_half_made_run_is_known_without_its_lock_file():
    with pytest.raises(KeyboardInterrupt), starting(Path("run"), TrainConfig(), force=False):
        Path("run/twin").mkdir()
        raise KeyboardInterrupt
    Path("run", LOCK).unlink(missing_ok=True)  # as Windows does
    with starting(Path("run"), TrainConfig(), force=False):
        assert not Path("run/twin").exists()


@only_on_windows
def test_pipes_carry_utf_8_whatever_the_code_page():
    add("d", 1)
    command = [*program("datasets"), "sql", "--dataset", "d", "--csv"]
    query = "select '忌み鬼' as boss, length('忌み鬼') as letters".encode()
    lines = subprocess.check_output(command, input=query, env=os.environ | {"PYTHONUTF8": "0"})
    assert lines.decode().splitlines() == ["boss,letters", "忌み鬼,3"]


@only_on_windows
@pytest.mark.parametrize("ending", ["console closed", "killed"])
def test_a_recorder_that_is_ended_keeps_its_episode_and_leaves_no_key_down(ending):
    def journalled():
        return sum(x.read_bytes().count(b"\n") for x in Path().glob(".ranni/journals/*/*.jsonl"))

    with StandIn(faults=Faults(hidden_speed=0)) as game:
        options = f"record --host {game.host} --dataset d --policy random --steps 100000"
        code = CLOSING_CONSOLE + PATIENT_INGEST
        with subprocess.Popen([sys.executable, "-c", code, *options.split()]) as recorder:
            try:
                until(lambda: journalled() >= 10)
                assert "W" in game.machine.keys_down
                if ending == "console closed":
                    Path("close").touch()
                    assert recorder.wait(120) == 0
                    assert not game.machine.keys_down
            finally:
                recorder.kill()
        until(lambda: not game.machine.keys_down)
    assert len(recover()) == (ending == "killed")
    assert open_dataset("d").totals()["steps"] >= 10
