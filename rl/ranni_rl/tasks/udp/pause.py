"""Pausing play from outside it. It is paused while its folder holds a `paused` file."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note
from ranni_datasets.util.files import read_json
from ranni_ingest.udp.keyboard import listen_for
from ranni_rl.runs.files import CARD, PAUSED

if TYPE_CHECKING:
    from ranni_rl.runs.run import Run

POLL_S = 0.05


class Pause:
    def __init__(self, folder: Path, cure: str = "") -> None:
        self._flag, self._cure = folder / PAUSED, cure

    @property
    def is_on(self) -> bool:
        return self._flag.exists()

    def set(self, on: bool) -> None:
        if on:
            self._flag.touch()
        else:
            self._flag.unlink(missing_ok=True)

    def wait(self, stop: threading.Event) -> None:
        if not self.is_on:
            return
        note(f"Paused. To go on, {self._cure}")
        while self.is_on:
            if stop.wait(POLL_S):
                raise InterruptedError
        note("Playing.")


@contextmanager
def pausing(run_folder: Path | None, key: str | None) -> Iterator[Pause]:
    """With a key, play starts paused, so that the game can be given the focus first."""
    with ExitStack() as stack:
        folder = run_folder or Path(stack.enter_context(TemporaryDirectory()))
        pause = Pause(folder, f"press {key}." if key else f"run: rl resume {folder}")
        if key:
            stack.callback(listen_for(key, lambda: pause.set(not pause.is_on)))
            pause.set(True)
        yield pause


def set_paused(run: Run | Path | str, paused: bool) -> None:
    """Pause or resume the `rl train` that is writing to this run."""
    # Opening it as a `Run` would load JAX, and the game would play on for those seconds.
    folder = Path(run) if isinstance(run, Path | str) else run.folder
    match read_json(folder / CARD) if (folder / CARD).is_file() else None:
        case {"config": {"task": "udp"}}:
            Pause(folder).set(paused)
        case _:
            raise RanniError(f"{folder} holds no run of the udp task. Name the --out of one.")
