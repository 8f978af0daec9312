"""Where frames come from. None travel over UDP."""

import re
import threading
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from ranni_datasets.errors import RanniError, import_extra
from ranni_ingest.udp.trackers import load_plugin

MAX_SIDE = 640  # Larger frames are shrunk, since each may be recorded losslessly.
DEVICE_PATIENCE_S = 5

Grab = Callable[[], Any]


class Frames:
    """RGB bytes, all of the first frame's size.

    `source` is `screen`, `screen:MONITOR`, `screen:LEFT,TOP,WIDTH,HEIGHT`, `device:INDEX`,
    `device:PATH`, `module:function` or a function.
    """

    def __init__(self, source: str | Grab) -> None:
        self._grab = _open(source) if isinstance(source, str) else source
        try:
            height, width, _ = self._checked().shape
        except RanniError:
            self.close()
            raise
        shrink = min(MAX_SIDE / max(height, width), 1)
        self.shape = max(round(height * shrink), 1), max(round(width * shrink), 1), 3

    def __call__(self) -> np.ndarray:
        if (frame := self._checked()).shape == self.shape:
            return frame.copy()  # The source may draw its next frame into the same array.
        return cv2.resize(frame, self.shape[1::-1], interpolation=cv2.INTER_AREA)

    def close(self) -> None:
        if isinstance(self._grab, _Screen | _Device):
            self._grab.close()

    def _checked(self) -> np.ndarray:
        frame = np.asarray(self._grab())
        if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
            raise RanniError(
                "The frame source must give RGB as [height, width, 3] of uint8, "
                f"not {frame.shape} of {frame.dtype}."
            )
        return frame


def _open(source: str) -> Grab:
    kind, colon, detail = source.partition(":")
    if kind == "screen":
        return _Screen(detail or "1")
    if kind == "device" and detail:
        return _Device(int(detail) if detail.isdecimal() else detail)
    if not colon:
        raise RanniError(f"Frames come from screen, device:N or module:function, not {source!r}.")
    return load_plugin(source)


class _Screen:
    def __init__(self, area: str) -> None:
        if not re.fullmatch(r"\d+|-?\d+,-?\d+(,[1-9]\d*){2}", area := area.replace(" ", "")):
            raise RanniError(f"Write screen:MONITOR or screen:LEFT,TOP,WIDTH,HEIGHT, not {area!r}.")
        self._mss, self._area = import_extra("mss", "udp"), [*map(int, area.split(","))]
        self._screen: Any = None

    def __call__(self) -> np.ndarray:
        try:
            self._screen = self._screen or self._mss.MSS()
            area = (
                self._screen.monitors[self._area[0]]
                if len(self._area) == 1
                else dict(zip(("left", "top", "width", "height"), self._area, strict=True))
            )
            return cv2.cvtColor(np.asarray(self._screen.grab(area)), cv2.COLOR_BGRA2RGB)
        except (self._mss.ScreenShotError, IndexError) as error:
            raise RanniError(
                f"The screen cannot be captured ({error!s:.100}). Check DISPLAY, and that the "
                "monitor or the area exists."
            ) from error

    def close(self) -> None:
        if self._screen is not None:
            self._screen.close()


class _Device:
    """A driver queues frames, so one that is read on demand is old. A thread keeps it drained."""

    def __init__(self, device: int | str) -> None:
        self._name, self._capture = device, cv2.VideoCapture(device)
        self._latest: np.ndarray | None = None
        self._arrived, self._closing = threading.Event(), threading.Event()
        self._reader = threading.Thread(target=self._drain, daemon=True)
        self._reader.start()

    def __call__(self) -> np.ndarray:
        if self._reader.is_alive():
            self._arrived.wait(DEVICE_PATIENCE_S)
        latest = self._latest if self._arrived.is_set() else None
        self._arrived.clear()
        if latest is None:
            raise RanniError(
                f"The video device {self._name} gives no frames. Start it, or try another index."
            )
        return cv2.cvtColor(latest, cv2.COLOR_BGR2RGB)

    def close(self) -> None:
        self._closing.set()
        self._reader.join(DEVICE_PATIENCE_S)

    def _drain(self) -> None:
        while not self._closing.is_set() and (read := self._capture.read())[0]:
            self._latest = read[1]
            self._arrived.set()
        self._latest = None
        self._arrived.set()
        self._capture.release()
