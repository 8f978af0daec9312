"""What is shared of a folder: only the files that we wrote, with no path of this machine."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from pydantic import Field

from ranni_datasets.storage.manifest import SHORT_ID_LENGTH, Sha256
from ranni_datasets.util.files import Document, format_version, read_json
from ranni_models.artifacts.folder import (
    CARD_NAME,
    MAX_CARD_BYTES,
    PARAMS_NAME,
    TABLES_NAME,
    TWIN_TABLES,
)

MODEL_FILES = (CARD_NAME, PARAMS_NAME, TABLES_NAME, *(f"{name}.csv" for name in TWIN_TABLES))
VERDICTS = "verdicts"
# Data only, and inside the folder: no manifest can deliver code or a page, or point elsewhere.
FileName = Annotated[str, Field(pattern=r"^([a-z]+/)?\w[\w.-]*\.(json|jsonl|csv|safetensors)$")]
_LOCAL_PATH = re.compile(r"[/\\~]|[A-Za-z]:[/\\]|\.\.?[/\\]")
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+@")


class Contents(Document):
    """A repository's manifest."""

    format_version: int = format_version(1)
    kind: Annotated[str, Field(pattern=r"^[a-z-]{1,40}$")]
    files: dict[FileName, Sha256]

    @property
    def identity(self) -> str:
        """The same for two copies of one model, whatever verdicts each has."""
        own = sorted(x for x in self.files.items() if not x[0].startswith(f"{VERDICTS}/"))
        return f"{self.kind}@{hashlib.sha256(repr(own).encode()).hexdigest()[:SHORT_ID_LENGTH]}"


@dataclass(frozen=True)
class Bundle:
    kind: str
    files: dict[str, bytes]

    @classmethod
    def of(cls, kind: str, folder: Path, patterns: Iterable[str]) -> Bundle:
        paths = sorted({x for pattern in patterns for x in folder.glob(pattern) if x.is_file()})
        return cls(kind, {x.relative_to(folder).as_posix(): _shareable(x) for x in paths})

    @property
    def contents(self) -> Contents:
        hashes = {name: hashlib.sha256(data).hexdigest() for name, data in self.files.items()}
        return Contents.parse({"kind": self.kind, "files": hashes}, "The files to share")


def _shareable(path: Path) -> bytes:
    if path.suffix == ".json":
        stored = read_json(path, MAX_CARD_BYTES)
        if (cleaned := _without_paths(stored)) != stored:
            return json.dumps(cleaned, indent=1).encode()
    return path.read_bytes()


def _without_paths(value: Any) -> Any:
    """A path may hold a user's name, and a link a password."""
    if isinstance(value, dict):
        return {key: _without_paths(x) for key, x in value.items()}
    if isinstance(value, list):
        return [_without_paths(x) for x in value]
    if not isinstance(value, str):
        return value
    if _LOCAL_PATH.match(value):
        return PureWindowsPath(value.replace("/", "\\").lstrip("\\")).name or value
    return _URL_LOGIN.sub("", value)
