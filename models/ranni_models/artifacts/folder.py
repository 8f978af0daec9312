"""A model's folder: a `model.json` that says what it is, beside its tables or params."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from ranni_datasets.errors import RanniError
from ranni_datasets.util.files import Document, format_version, publish, read_json
from ranni_models.artifacts.provenance import Provenance

CARD_NAME, PARAMS_NAME = "model.json", "weights.safetensors"
TABLES_NAME = "vocabulary.safetensors"  # the encoder's tables
INCOMING = ".ranni-incoming"  # a complete new model, staged to replace the folder's
PAGE, EVAL_COMMAND = "report.html", "models eval"
MAX_CARD_BYTES = 2**26
TWIN_TABLES = (
    "constants",
    "staggers",
    "strikes",
    "moves",
    "transitions",
    "footwork",
    "noise",
    "abilities",
)


class ModelCard(Document):
    kind: str
    format_version: int = format_version(1)
    provenance: Provenance

    @classmethod
    def of_folder(cls, folder: Path | str, kind: str) -> Self:
        if (found := model_kind(folder)) != kind:
            raise RanniError(
                f"{folder} holds a {found} model. This needs one from `models train {kind}`."
            )
        return cls.load(Path(folder, CARD_NAME))


def model_kind(folder: Path | str) -> str:
    finish_saving(Path(folder))
    path = Path(folder) / CARD_NAME
    if not path.is_file():
        is_run = (Path(folder) / "run.json").is_file()
        cure = "It is a run, for `rl eval`" if is_run else "Make one with `models train`"
        raise RanniError(f"{folder} holds no model. {cure}.")
    card: Any = read_json(path, MAX_CARD_BYTES)
    return str(card.get("kind")) if isinstance(card, dict) else "unknown"


def finish_saving(folder: Path) -> None:
    """Move a staged model into place, if there is one. Safe to repeat after a kill."""
    if not (incoming := folder / INCOMING).is_dir():
        return
    card = incoming / CARD_NAME
    if card.exists():
        (folder / CARD_NAME).unlink(missing_ok=True)
        for path in [*(x for x in incoming.rglob("*") if x.is_file() and x != card), card]:
            target = folder / path.relative_to(incoming)
            target.parent.mkdir(exist_ok=True)
            publish(path, target)
    shutil.rmtree(incoming)


@contextmanager
def saving(folder: Path, card: ModelCard) -> Iterator[None]:
    """The card goes last, so a folder that has one is complete."""
    (folder / CARD_NAME).unlink(missing_ok=True)
    yield
    card.save(folder / CARD_NAME)
