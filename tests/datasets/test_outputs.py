import os
import shutil
from pathlib import Path

import pytest
from support import WINDOWS, add, not_on_windows

from ranni_datasets import RanniError
from ranni_datasets.outputs import check_outputs, output_file


def write(path, text, command="mine", **options):
    with output_file(path, command, **options) as scratch:
        scratch.write_text(text)


def test_a_command_replaces_only_its_own_unedited_result(workspace):
    write("out", "first")
    write("out", "second")
    with pytest.raises(RanniError, match="--force"):
        write("out", "third", command="another")
    Path("out").write_text("edited")
    with pytest.raises(RanniError, match="--force"):
        check_outputs({"mine": "out"})
    with pytest.raises(RanniError, match="--force"):
        write("out", "third")
    assert {path.name: path.read_text() for path in workspace.iterdir()} == {"out": "edited"}
    write("out", "forced", force=True)
    write("out", "repeated")
    assert Path("out").read_text() == "repeated"


@pytest.mark.parametrize("present", ["", "same"])
def test_a_file_with_nothing_to_lose_is_replaced(present):
    Path("out").write_text(present)
    write("out", "same")
    assert Path("out").read_text() == "same"


@pytest.mark.parametrize(
    "link",
    [os.link, pytest.param(os.symlink, marks=not_on_windows("symlinks, without a privilege"))],
)
def test_not_even_force_replaces_an_input_under_any_name(link):
    write("input", "kept")
    link("input", "alias")
    for name in ("input", "alias", "../workspace/input"):
        with pytest.raises(RanniError, match="input"):
            write(name, "lost", force=True, inputs=[None, "input"])
    assert Path("input").read_text() == "kept"


def test_not_even_force_replaces_a_dataset_a_folder_or_a_pipe():
    store = add("d", 0).store
    (os.mkdir if WINDOWS else os.mkfifo)("pipe")  # Its pipes are not in folders.
    stored = next(path for path in store.objects.rglob("*") if path.is_file())
    for path in (stored, "catalog.yaml", store.root, "pipe", "catalog.yaml/below"):
        with pytest.raises(RanniError, match="Name a"):
            write(path, "lost", force=True)


@pytest.mark.parametrize("second", ["out", "sub/../out", "OUT", "out/below"])
def test_two_outputs_need_two_files(second):
    with pytest.raises(RanniError, match="two outputs"):
        check_outputs({"first": "out", "second": second}, force=True)


def test_a_failure_leaves_the_earlier_result(workspace):
    write("out", "first")
    with pytest.raises(KeyboardInterrupt), output_file("out", "mine") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in workspace.iterdir()} == {"out": "first"}


def test_a_moved_workspace_still_knows_its_outputs(workspace, tmp_path):
    add("d", 0)
    write("out", "first")
    moved = shutil.copytree(workspace, tmp_path / "moved")
    write(moved / "out", "second")
    assert (moved / "out").read_text() == "second"
