"""Finding the recordings among files and folders, and telling their kinds from their content."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from ranni_datasets.errors import RanniError
from ranni_datasets.outputs import EXPORT_FORMATS
from ranni_datasets.ui.console import note

Kind = Literal["npz", "parquet", "arrow", "text", "siphon", "zarr", "json"]

TABLE_KINDS = ("parquet", "arrow", "text")
MAX_DEPTH = 8
_DATA_SUFFIXES = {".npz", ".parquet", ".arrow", ".csv", ".tsv"}
_SIPHON_LOGS = ("memory_data.csv", "inputs.csv", "perf_data.csv")
_FOREIGN = {
    b"\x89HDF": "is HDF5, which is not read. Convert it to zarr or to a table of steps",
    b"\xd0\xcf\x11\xe0": "is a workbook. Save its sheet as CSV",
}


def discover(paths: Iterable[Path]) -> dict[Path, Kind]:
    """Every named file must be importable. In a folder, notes and the like are passed over."""
    found: dict[Path, Kind] = {}
    for path in paths:
        if not path.exists():
            raise RanniError(f"{path} does not exist.")
        path = _export_steps(path) or path
        inside: list[tuple[Path, Kind]] = (
            list(_walk(path, 0)) if path.is_dir() else [(path, _file_kind(path))]
        )
        if not inside:
            raise RanniError(f"{path} holds no recordings. docs/import.md lists the formats.")
        found.update(inside)
    return found


def _walk(folder: Path, depth: int) -> Iterator[tuple[Path, Kind]]:
    if (folder / "video.mp4").exists():
        yield folder, "siphon"
    elif (folder / ".zgroup").exists():
        yield folder, "zarr"
    elif any((folder / name).exists() for name in _SIPHON_LOGS):
        raise RanniError(f"{folder} is a Siphon recording without its video.mp4. Leave it out.")
    elif depth > MAX_DEPTH:
        raise RanniError(f"{folder} is over {MAX_DEPTH} folders deep. Name a nearer folder.")
    else:
        # dhmnr/ProjectRanni writes a metadata.npz, which is no episode, beside its episodes.
        entries = [
            path
            for path in sorted(folder.iterdir())
            if not path.name.startswith((".", "__MACOSX", "~$")) and path.name != "metadata.npz"
            if _export_steps(path) in (None, path)
        ]
        others = []
        for path in entries:
            if path.is_dir():
                yield from _walk(path, depth + 1)
            elif path.suffix.lower() in _DATA_SUFFIXES or _is_npz(_head(path)):
                yield path, _file_kind(path)
            else:
                others.append(path.name)
        if others:
            note(f"Passed over {len(others)} other files in {folder}, such as {others[0]}.")


def _export_steps(path: Path) -> Path | None:
    """For any part of what `datasets export` wrote, the steps file with which it is read."""
    is_table = path.stem in ("steps", "episodes") and path.suffix[1:] in EXPORT_FORMATS
    if not (is_table or path.name in ("tables", "media")):
        return None
    for format in (path.suffix[1:], *EXPORT_FORMATS):
        steps = path.with_name(f"steps.{format}")
        if steps.exists() and steps.with_stem("episodes").exists():
            return steps
    return None


def _file_kind(path: Path) -> Kind:
    head = _head(path)
    for magic, problem in _FOREIGN.items():
        if head.startswith(magic):
            raise RanniError(f"{path} {problem}.")
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(b"ARROW1"):
        return "arrow"
    if _is_npz(head) or path.suffix.lower() == ".npz":
        return "npz"
    if head.startswith(b"PK"):
        raise RanniError(f"{path} is a workbook or an archive. Save it as CSV, or unpack it.")
    return "json" if head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{") else "text"


def _is_npz(head: bytes) -> bool:
    return head.startswith(b"PK") and b".npy" in head


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(128)
