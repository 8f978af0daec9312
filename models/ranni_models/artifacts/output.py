"""Writing the folder of `models train` without losing another model or a user's files."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ranni_datasets.errors import RanniError
from ranni_datasets.outputs import (
    has_receipt,
    is_own_output,
    occupied,
    refusal,
    require_writable_folder,
    write_receipt,
)
from ranni_datasets.util.files import PARTIAL_SUFFIX, read_json, sha256_of
from ranni_models.artifacts.folder import (
    CARD_NAME,
    EVAL_COMMAND,
    INCOMING,
    MAX_CARD_BYTES,
    PAGE,
    PARAMS_NAME,
    TABLES_NAME,
    TWIN_TABLES,
    ModelCard,
    finish_saving,
)

COMMAND = "models train"
_TWIN_FILES = (CARD_NAME, *(f"{name}.csv" for name in TWIN_TABLES))
_NETWORK_FILES = (CARD_NAME, PARAMS_NAME)
_FILES_BY_KIND = {
    "twin": _TWIN_FILES,
    "world": (*_NETWORK_FILES, TABLES_NAME),
    "rudder": (*_NETWORK_FILES, TABLES_NAME),
    "clone": (*_NETWORK_FILES, *(f"twin/{name}" for name in _TWIN_FILES)),
    "spatial-twin": _NETWORK_FILES,
    "vision": _NETWORK_FILES,
    "foresight": _NETWORK_FILES,
}


def check_model_output(out: Path | str | None, card: ModelCard, force: bool) -> None:
    """Refuse a folder unless it is empty, or holds an unedited model trained as `card` says."""
    if out is None:
        return
    folder = Path(out)
    require_writable_folder(folder)
    finish_saving(folder)
    if force:
        return
    if owner := _owner(folder):
        raise refusal(folder, f"is part of {owner}")
    if (stored := _stored_card(folder)) is None:
        if any(not path.name.startswith(".") for path in folder.glob("*")):
            raise occupied(folder)
    elif difference := _difference(stored, card.model_dump(mode="json")):
        raise refusal(folder, f"holds {difference}")
    for path in _model_files(folder):
        if _is_editable(path) and has_receipt(path) and not _is_unedited(path):
            raise refusal(path, "has been edited since it was fitted")


def save_model(
    out: Path | str | None, card: ModelCard, save: Callable[[Path], None], force: bool
) -> None:
    """Call `save` on a scratch folder, so the old model stays until the new one is complete."""
    if out is None:
        return
    folder = Path(out)
    check_model_output(folder, card, force)  # The folder may have changed during training.
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", folder) as scratch:
        save(staged := Path(scratch, "model"))
        old = _model_files(folder)
        new = [folder / path.relative_to(staged) for path in _model_files(staged)]
        for path in new:
            _check_replaceable(path, staged / path.relative_to(folder), force)
        staged.rename(folder / INCOMING)
    finish_saving(folder)
    for path in new:
        write_receipt(path, COMMAND, sha256_of(path))
    _remove_leftovers(folder, set(old) - set(new))


def _check_replaceable(path: Path, new: Path, force: bool) -> None:
    """A table with no recorded hash counts as unedited only if the new fit reproduces it."""
    require_writable_folder(path.parent)
    if path.is_dir():
        raise RanniError(f"{path} is a folder, where the model needs a file. Move it.")
    at_risk = not force and path.exists() and _is_editable(path) and not _is_unedited(path)
    if at_risk and sha256_of(path) != sha256_of(new):
        raise refusal(path, "differs from the new fit, so it may have been edited")


def _remove_leftovers(folder: Path, leftovers: set[Path]) -> None:
    """Remove the replaced model's charts, and those of its files that the new one lacks."""
    page = folder / PAGE
    if page.is_file() and is_own_output(page, EVAL_COMMAND, sha256_of(page)):
        page.unlink()
    for path in leftovers:
        path.unlink()
    for parent in {path.parent for path in leftovers}:
        if not any(parent.iterdir()):
            parent.rmdir()


def _difference(stored: dict[str, Any], card: dict[str, Any]) -> str | None:
    old, new = stored["provenance"], card["provenance"]
    if stored["kind"] != card["kind"]:
        return f"a {stored['kind']} model"
    if old.get("revision") != new["revision"]:
        return f"a model of other data, {old.get('dataset')}@{str(old.get('revision'))[:12]}"
    episodes = [set(x.get("fitted_episodes", ())) for x in (old, new)]
    if old.get("test_fold") != new["test_fold"] or episodes[0] != episodes[1]:
        return "a model of another split of the episodes"
    if stored.get("encoder_fingerprint") != card.get("encoder_fingerprint"):
        return "a model of another encoder's embeddings"
    for key, value in stored.get("config", {}).items():
        if (asked := card.get("config", {}).get(key)) != value:
            return f"a model with {key} {value}, not {asked}"
    return None


def _owner(folder: Path) -> str | None:
    """The run or clone that would use a model in this folder."""
    folder = folder.resolve()
    for place in (folder, folder.parent):
        if {"provenance", "config"} <= _read_mapping(place / "run.json").keys():
            return f"the run in {place}"
    if folder.name == "twin" and _read_mapping(folder.parent / CARD_NAME).get("kind") == "clone":
        return f"the clone in {folder.parent}"
    return None


def _model_files(folder: Path) -> list[Path]:
    card = _stored_card(folder)
    names = _FILES_BY_KIND.get(str(card["kind"]), (CARD_NAME,)) if card else ()
    return [folder / name for name in names if (folder / name).is_file()]


def _stored_card(folder: Path) -> dict[str, Any] | None:
    card = _read_mapping(folder / CARD_NAME)
    return card if "kind" in card and isinstance(card.get("provenance"), dict) else None


def _read_mapping(path: Path) -> dict[str, Any]:
    try:
        content = read_json(path, MAX_CARD_BYTES)
    except RanniError, OSError:
        return {}
    return content if isinstance(content, dict) else {}


def _is_editable(path: Path) -> bool:
    """A twin's tables and card, which people may change by hand."""
    return path.suffix == ".csv" or (
        path.name == CARD_NAME and _read_mapping(path).get("kind") == "twin"
    )


def _is_unedited(path: Path) -> bool:
    return is_own_output(path, COMMAND, sha256_of(path))
