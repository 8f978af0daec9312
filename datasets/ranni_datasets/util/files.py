"""Writing files atomically, and reading typed documents."""

import difflib
import hashlib
import json
import os
import sys
import tomllib
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from time import sleep
from typing import Any, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML, YAMLError

from ranni_datasets.errors import DamagedDataError, LaterVersionError, RanniError

PARTIAL_SUFFIX = ".partial"
MAX_DOCUMENT_BYTES = 2**20
MAX_DOCUMENT_VALUES = 1_000_000
# Windows refuses to replace or delete a file that is open, or to open one as it is replaced.
BUSY_FILE_WAITS_S = (*[0.005] * 20, *[0.1] * 40) if sys.platform == "win32" else ()


def when_free[Result](use_file: Callable[[], Result]) -> Result:
    """On Windows, try for a few seconds, while a reader or a virus scanner has the file."""
    for wait_s in BUSY_FILE_WAITS_S:
        with suppress(PermissionError):
            return use_file()
        sleep(wait_s)
    return use_file()


def format_version(latest: int) -> Any:
    """The version field of a stored document. Raise `latest` at each incompatible change."""
    return Field(default=latest, ge=1, le=latest)


class Document(BaseModel):
    """A frozen record that rejects unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, content: Any, origin: object) -> Self:
        """Validate a mapping, or JSON bytes. `origin` names it in the error."""
        validate = cls.model_validate_json if isinstance(content, bytes) else cls.model_validate
        try:
            return validate(content)
        except ValidationError as error:
            _refuse_later_version(error, origin)
            problems = "; ".join(cls._describe(problem) for problem in error.errors()[:20])
            raise RanniError(f"{origin}: {problems}.") from error

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.parse(when_free(path.read_bytes), path)

    def save(self, path: Path) -> None:
        write_bytes(path, self.model_dump_json(indent=1).encode())

    @classmethod
    def _describe(cls, problem: Any) -> str:
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            *group, name = problem["loc"]
            close = difflib.get_close_matches(str(name), _keys_in(cls, group), n=1, cutoff=0.75)
            return f"unknown key '{key}' ({f'did you mean {close[0]}?' if close else 'remove it'})"
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "tuple_type":
            message = "Input should be a list"
        if key and isinstance(problem["input"], str | int | float):
            message += f" (got {problem['input']!r:.60})"
        return f"{key}: {message}" if key else message


def _keys_in(annotation: Any, path: Sequence[str | int]) -> list[str]:
    """The keys of the model at that path, through lists, mappings and optional values."""
    origin = get_origin(annotation)
    if origin is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if not path:
            return [*annotation.model_fields]
        field = annotation.model_fields.get(str(path[0]))
        return _keys_in(field.annotation, path[1:]) if field else []
    rest = path[1:] if origin in (list, tuple, dict) else path
    return [key for part in get_args(annotation) for key in _keys_in(part, rest)]


def _refuse_later_version(error: ValidationError, origin: object) -> None:
    for problem in error.errors():
        found = problem["input"]
        if problem["loc"] == ("format_version",) and type(found) is int and found > 1:
            raise LaterVersionError(origin, f"it is format version {found}") from error


def read_text(path: Path, max_bytes: int = MAX_DOCUMENT_BYTES) -> str:
    if path.stat().st_size > max_bytes:
        raise RanniError(f"{path} is over {max_bytes // 2**20} MiB, the limit for such a file.")
    content = when_free(path.read_bytes)
    return content.decode(json.detect_encoding(content), errors="replace")


def read_json(path: Path, max_bytes: int = MAX_DOCUMENT_BYTES) -> Any:
    """A file that people edit. A repeated key is an error."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated := [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]:
            raise ValueError(f"the key {repeated[0]!r} appears twice")
        return dict(pairs)

    try:
        return json.loads(read_text(path, max_bytes), object_pairs_hook=unique)
    except (ValueError, RecursionError) as error:
        raise RanniError(f"{path} is not valid JSON: {error}. Fix it there.") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise RanniError(
            f"{path} is not valid TOML: {error}. A Windows path needs 'single quotes'."
        ) from error


@lru_cache(8)
def _parsed_yaml(text: str) -> Any:
    """The parser is slow, and one command reads the same profile several times."""
    return YAML(typ="safe", pure=True).load(text)


def parse_yaml(text: str, origin: object) -> Any:
    """Plain values only. A repeated key is an error."""
    try:
        content = deepcopy(_parsed_yaml(text))
    except (YAMLError, RecursionError, ValueError) as error:
        cause = " ".join(str(error).split("To suppress")[0].split())
        raise RanniError(f"{origin} is not valid YAML: {cause}") from error
    values = [content]
    for value in values:  # It grows as it is read.
        if isinstance(value, dict | list | tuple):
            values.extend(value.values() if isinstance(value, dict) else value)
        if len(values) > MAX_DOCUMENT_VALUES:
            raise RanniError(f"{origin}: its aliases make over {MAX_DOCUMENT_VALUES:,} values.")
    return content


def read_yaml(path: Path) -> dict[str, Any]:
    content = parse_yaml(read_text(path), path)
    if not isinstance(content, dict | None):
        raise RanniError(f"{path} must hold lines of the form 'key: value'.")
    return content or {}


def json_line(value: Any) -> bytes:
    return json.dumps(value).encode() + b"\n"


def read_json_lines(path: Path) -> list[Any]:
    """A log that may not exist yet. A last line that a kill cut short is left out."""
    try:
        return [json.loads(x) for x in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []
    except ValueError as error:
        raise DamagedDataError(f"{path} is damaged. Restore it, or remove it.") from error


@contextmanager
def sole_writer(lock: Path, command: str) -> Iterator[None]:
    """Refuse at once if another such command is at work in the lock's folder."""
    from filelock import FileLock, Timeout

    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(timeout=0)
    except Timeout as error:
        raise RanniError(
            f"Another `{command}` is writing to {lock.parent}. Let it finish."
        ) from error
    with held:
        yield


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    """An unused path in `folder`, which is deleted afterwards unless it was renamed."""
    folder.mkdir(parents=True, exist_ok=True)
    scratch = folder / f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}"
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


def replace_file(scratch: Path, path: Path) -> None:
    try:
        when_free(lambda: scratch.replace(path))
    except PermissionError as error:
        if not (BUSY_FILE_WAITS_S and path.is_file()):
            raise
        with suppress(PermissionError):
            if sha256_of(scratch) == sha256_of(path):  # as when a stored file is stored again
                return scratch.unlink()
        raise RanniError(
            f"{path} is open in another program, or read-only. Close it, and try again."
        ) from error


def publish(scratch: Path, path: Path) -> None:
    """Rename a finished file into place, so that a power cut leaves the old one or the new."""
    with when_free(lambda: scratch.open("rb+")) as file:
        os.fsync(file.fileno())
    replace_file(scratch, path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` only if the block succeeds."""
    if path.is_dir():
        raise RanniError(f"{path} is a folder. Name a file to write.")
    with scratch_file(path.parent) as scratch:
        yield scratch
        publish(scratch, path)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
