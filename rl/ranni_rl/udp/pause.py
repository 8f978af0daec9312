"""Pausing a run from outside it. It is paused while its folder holds a file of that name."""

import threading
from pathlib import Path

from ranni_datasets.console import note

PAUSED = "paused"
POLL_S = 0.05


class Pause:
    def __init__(self, folder: Path) -> None:
        self._flag = folder / PAUSED

    @property
    def is_on(self) -> bool:
        return self._flag.exists()

    def set(self, on: bool) -> None:
        if on:
            self._flag.touch()
        else:
            self._flag.unlink(missing_ok=True)

    def toggle(self) -> None:
        self.set(not self.is_on)

    def wait(self, stop: threading.Event) -> None:
        if not self.is_on:
            return
        note(f"Paused. To go on, press udp_pause_key or run: rl resume {self._flag.parent}")
        while self.is_on:
            if stop.wait(POLL_S):
                raise InterruptedError
        note("Playing.")
