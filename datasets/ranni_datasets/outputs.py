"""The one rule for outputs: a command replaces only its own earlier result, unless it is forced.

A command leaves a receipt for each file that it writes: its own name and the file's hash.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from ranni_datasets.catalog import CATALOG_NAME, find_workspace
from ranni_datasets.errors import RanniError
from ranni_datasets.storage.store import DATA_FOLDER
from ranni_datasets.util.files import replacing, sha256_of, write_bytes

Inputs = Iterable[Path | str | None]
EXPORT_FORMATS = ("parquet", "arrow", "csv")
_STORED_SUFFIXES = (".json", ".jsonl", ".csv", ".safetensors")


def refusal(path: Path, reason: str) -> RanniError:
    return RanniError(f"{path} {reason}. Name another output, or pass --force to replace it.")


def occupied(folder: Path) -> RanniError:
    return RanniError(
        f"{folder} holds other files. Name another output, or pass --force to write there."
    )


def check_outputs(
    outputs: Mapping[str, Path | str | None], *, force: bool = False, inputs: Inputs = ()
) -> None:
    """Refuse before any work what `output_file` would refuse after it. Keys name the commands."""
    paths = {command: Path(path) for command, path in outputs.items() if path is not None}
    inputs, checked = list(inputs), list[Path]()
    for command, path in paths.items():
        if any(_overlap(path, other) for other in checked):
            raise RanniError(f"{path} is named for two outputs. Give each its own file.")
        checked.append(path)
        _check_place(path, command, inputs)
    for command, path in paths.items():
        if not force:
            check_replaceable(path, command)


@contextmanager
def output_file(
    path: Path | str, command: str, *, force: bool = False, inputs: Inputs = ()
) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` if the block succeeds and nothing is lost.

    A file may be replaced if it is empty, if it would not change, or if `command` wrote it and
    nobody has edited it since. Not even `force` replaces one of the command's `inputs`.
    """
    path = Path(path)
    _check_place(path, command, inputs)
    with replacing(path) as scratch:
        yield scratch
        sha256 = sha256_of(scratch)
        if not force:
            check_replaceable(path, command, scratch)
    write_receipt(path, command, sha256)


def require_page_name(path: Path | str | None) -> None:
    """Refuse a name, such as `x.png`, that promises something other than HTML."""
    if path is not None and Path(path).suffix.lower() not in ("", ".html", ".htm"):
        page = Path(path).with_suffix(".html")
        raise RanniError(f"This writes a web page, so {path} would not open. Name it {page}.")


def stored_files(folder: Path | str) -> list[Path]:
    """What a command reads in a model's or a run's folder, to pass as its `inputs`."""
    return [path for path in Path(folder).rglob("*") if path.suffix in _STORED_SUFFIXES]


def require_writable_folder(folder: Path) -> None:
    """The folder need not exist yet."""
    nearest = next(x for x in (folder, *folder.absolute().parents) if x.exists())
    if not nearest.is_dir():
        raise RanniError(f"{nearest} is a file, where a folder is needed. Name another output.")
    if not os.access(nearest, os.W_OK):
        raise RanniError(f"{nearest} cannot be written to. Name another output.")


def is_own_output(path: Path, command: str, sha256: str) -> bool:
    """Whether `command` last wrote the file at `path`, with this hash."""
    return f"{command} {sha256}".encode() in _receipts(path)


def has_receipt(path: Path) -> bool:
    return any(_receipts(path))


def write_receipt(path: Path, command: str, sha256: str) -> None:
    with suppress(OSError):  # At worst, the next run refuses to overwrite the file.
        write_bytes(_receipt_paths(path)[0], f"{command} {sha256}".encode())


def _check_place(path: Path, command: str, inputs: Inputs) -> None:
    """The refusals that `force` does not override."""
    require_writable_folder(path.parent)
    if not path.exists():
        return
    if not path.is_file():
        kind = "a folder" if path.is_dir() else "not a plain file"
        raise RanniError(f"{path} is {kind}. Name a file to write.")
    if any(x and Path(x).exists() and path.samefile(x) for x in inputs):
        raise RanniError(f"{path} is also this command's input. Name another output.")
    in_store = DATA_FOLDER in path.resolve().parts or path.name == CATALOG_NAME
    if in_store and not is_own_output(path, command, sha256_of(path)):
        raise RanniError(f"{path} is part of a workspace's datasets. Name another output.")


def check_replaceable(path: Path, command: str, replacement: Path | None = None) -> None:
    """Refuse a file with content, unless `command` wrote it or it equals its `replacement`."""
    if path.exists() and path.stat().st_size:
        present = sha256_of(path)
        unchanged = replacement is not None and sha256_of(replacement) == present
        if not (unchanged or is_own_output(path, command, present)):
            raise refusal(path, f"exists, and is not as `{command}` last wrote it")


def _overlap(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    # Folded, as many file systems ignore case.
    a, b = (Path(str(path.resolve()).casefold()) for path in (first, second))
    return a.is_relative_to(b) or b.is_relative_to(a)


def _receipts(path: Path) -> Iterator[bytes]:
    for receipt in _receipt_paths(path):
        with suppress(OSError):
            yield receipt.read_bytes()


def _receipt_paths(path: Path) -> list[Path]:
    """In the file's workspace, so that they move with it, or else in the user's cache."""
    path = path.resolve()
    workspace = find_workspace(path.parent)
    places = [(user_cache_path("ranni"), path)]
    if (workspace / DATA_FOLDER).is_dir():
        places.insert(0, (workspace / DATA_FOLDER, path.relative_to(workspace)))
    return [folder / "outputs" / hashlib.sha256(bytes(key)).hexdigest() for folder, key in places]
