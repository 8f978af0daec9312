"""Finding the revisions that a workspace's runs and models record, by reading their folders."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ranni_datasets.errors import RanniError
from ranni_datasets.storage.store import DATA_FOLDER
from ranni_datasets.util.files import read_json, read_text

RUN_CARD = "run.json"
CARDS = {RUN_CARD, "model.json", "evolution.json"}
MAX_RECORD_BYTES = 2**26

_REVISION_ID = re.compile(r"\b[0-9a-f]{64}\b")


def recorded_revisions(workspace: Path) -> set[str]:
    """Every id in a run's or model's metadata file (its card), or in a JSON file beside one.

    They are searched as text, so a card of any version counts, and so does a damaged one.
    """
    ids = set()
    for path in _records(workspace):
        with suppress(FileNotFoundError):
            if path.stat().st_size <= MAX_RECORD_BYTES:
                ids |= set(_REVISION_ID.findall(read_text(path, MAX_RECORD_BYTES)))
    return ids


def _records(workspace: Path) -> Iterator[Path]:
    """Links are followed, and so are the folders that a run's settings name."""
    roots, visited = [workspace], set()
    for root in roots:  # It grows as it is read.
        for top, folders, files in os.walk(root, onerror=_refuse_to_guess, followlinks=True):
            folder = Path(top).resolve()
            if folder in visited or folder.name in (DATA_FOLDER, ".git"):
                folders.clear()
                continue
            visited.add(folder)
            if CARDS & set(files):
                yield from (folder / name for name in files if name.endswith(".json"))
            if RUN_CARD in files:
                roots += _named_folders(folder / RUN_CARD, workspace)


def _named_folders(run_card: Path, workspace: Path) -> list[Path]:
    """The runs and models that a run began from, such as its `init`."""
    with suppress(RanniError, FileNotFoundError):
        match read_json(run_card, MAX_RECORD_BYTES):
            case {"config": dict(config)}:
                paths = (workspace / x for x in config.values() if isinstance(x, str))
                # Unlike Path.is_file, this accepts text that is too long to be a path.
                is_file = os.path.isfile
                return [x for x in paths if any(is_file(x / card) for card in CARDS)]
    return []


def _refuse_to_guess(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise RanniError(
            f"{error.filename} cannot be searched for runs and models ({error.strerror}), so "
            "nothing was removed. Make it readable, or move it out of the workspace."
        ) from error
