"""Starting a run in a folder, so that nothing left by another is taken for its own."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open

from ranni_datasets.errors import RanniError
from ranni_datasets.outputs import refusal
from ranni_datasets.ui.console import note
from ranni_datasets.util.files import PARTIAL_SUFFIX, sole_writer
from ranni_models.artifacts.folder import CARD_NAME
from ranni_rl.runs import files
from ranni_rl.runs.config import TrainConfig
from ranni_rl.runs.files import CARD, CHECKPOINT, POLICY

LOCK = ".lock"
_STARTING = ".starting"  # marks a folder that is still being filled, until its card is saved


def check_free(folder: Path, config: TrainConfig, force: bool) -> None:
    """Refuse unless a new run can start in `folder` and lose nothing, or is forced to."""
    names = {x.name for x in folder.glob("*") if x.suffix != PARTIAL_SUFFIX}
    own = [name for name in files.ALL if name in names]
    was_run = names & {LOCK, _STARTING, CARD, POLICY, CHECKPOINT}
    if CARD_NAME in names or (names and not was_run and (own or not force)):
        raise RanniError(f"{folder} holds other files. Give --out a new or empty folder.")
    if own and not force and (CARD in names or _STARTING not in names):
        missing = "" if CARD in names else f", but no {CARD} to resume it by"
        raise refusal(folder, f"holds an earlier run's {', '.join(own)}{missing}")
    for key in config.INPUT_KEYS:
        if (named := getattr(config, key)) and own and _is_replaced(Path(named), folder):
            raise RanniError(f"{named} is this run's {key}, and would be lost. Name another --out.")


@contextmanager
def starting(folder: Path, config: TrainConfig, force: bool) -> Iterator[None]:
    """Clear the folder of a run's files. The block fills it again, and saves the card last."""
    with sole_writer(folder / LOCK, "rl train"):
        check_free(folder, config, force)  # Another may have started since the first check.
        (folder / _STARTING).touch()
        for path in (folder / name for name in files.ALL):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        yield
        (folder / _STARTING).unlink()


def set_aside_damaged(folder: Path) -> None:
    """Without them, training goes back to the last state that it can read, or to its start."""
    for path in (folder / POLICY, folder / CHECKPOINT):
        try:
            if path.exists():
                safe_open(path, "numpy")
        except SafetensorError:
            kept = path.replace(path.with_suffix(".damaged"))
            note(f"{path} is damaged, so its training is done again. It is now {kept.name}.")


def _is_replaced(path: Path, folder: Path) -> bool:
    path, folder = path.resolve(), folder.resolve()
    return path == folder or any(path.is_relative_to(folder / name) for name in files.ALL)
