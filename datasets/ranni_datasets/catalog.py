"""The workspace, and the `catalog.yaml` that marks it and pins its datasets."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator
from ruamel.yaml import YAML, CommentedMap

from ranni_datasets.errors import RanniError
from ranni_datasets.util.files import Document, read_text, read_yaml, replacing, write_bytes

CATALOG_NAME = "catalog.yaml"
EMPTY_CATALOG = """\
# Marks this folder as a workspace, and pins datasets to revisions. The data lives in .ranni/.
datasets: {}
"""


class CatalogEntry(Document):
    pin: str | None = None
    repo: str | None = None
    hub_commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")] | None = None


class Catalog(Document):
    datasets: dict[str, CatalogEntry] = {}

    @field_validator("datasets", mode="before")
    @classmethod
    def _allow_blank_entries(cls, datasets: Any) -> Any:
        if isinstance(datasets, dict):
            return {str(name): entry or {} for name, entry in datasets.items()}
        return datasets or {}


def find_workspace(start: Path | str | None = None) -> Path:
    """The nearest folder upward with a catalog, or else `start` itself."""
    folder = Path(start or ".").resolve()
    return next((up for up in (folder, *folder.parents) if (up / CATALOG_NAME).is_file()), folder)


def create_workspace(folder: Path) -> None:
    if not (folder / CATALOG_NAME).exists():
        write_bytes(folder / CATALOG_NAME, EMPTY_CATALOG.encode())


def read_catalog(workspace: Path) -> Catalog:
    path = workspace / CATALOG_NAME
    return Catalog.parse(read_yaml(path), path) if path.exists() else Catalog()


def catalog_entry(workspace: Path, name: str) -> CatalogEntry:
    return read_catalog(workspace).datasets.get(name, CatalogEntry())


def update_catalog(workspace: Path, name: str, **changes: Any) -> None:
    """Set keys of one entry, or remove those given as None. The user's comments stay."""
    read_catalog(workspace)  # A file that we cannot understand is never rewritten.
    path = workspace / CATALOG_NAME
    yaml = YAML()
    yaml.width = 200
    content = yaml.load(read_text(path)) or {}
    datasets = content["datasets"] = content.get("datasets") or {}
    written_name = next((key for key in datasets if str(key) == name), name)
    entry = datasets.get(written_name) or {}
    for key, value in changes.items():
        if value is None:
            entry.pop(key, None)
        else:
            entry[key] = value
    datasets[written_name] = entry or None
    for block in (datasets, entry):
        if isinstance(block, CommentedMap):
            block.fa.set_block_style()
    with replacing(path) as scratch:
        yaml.dump(content, scratch)


def check_name(name: str, kind: str = "dataset") -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,78}[A-Za-z0-9])?", name):
        raise RanniError(
            f"{name!r} is not a valid {kind} name. Use up to 80 letters and digits, "
            "with '.', '_' or '-' between them."
        )
    return name


def split_reference(reference: str) -> tuple[str, str | None]:
    """`NAME[@REV]` as its name and, where there is one, its revision."""
    name, at, revision = reference.partition("@")
    return check_name(name), check_name(revision, "revision") if at else None
