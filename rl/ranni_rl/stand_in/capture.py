"""The stand-in's own recordings, in the four files that Siphon writes."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path
from time import time_ns

import av
import numpy as np

from ranni_ingest.user_files import ARROWS, MOUSE_BUTTONS
from ranni_rl.stand_in.machine import Machine

FRAME_HZ, MEMORY_HZ = 16.4, 30  # in game time
FILES = ("video.mp4", "inputs.csv", "memory_data.csv", "perf_data.csv")
_LOGGED_NAMES = {sent: logged for logged, sent in ARROWS.items()}
_MICROSECOND = Fraction(1, 10**6)


class Capture:
    def __init__(
        self,
        folder: Path,
        machine: Machine,
        names: Sequence[str],
        read: Callable[[str], object],
        grab: Callable[[], np.ndarray],
    ) -> None:
        self.folder, self.frames = folder, 0
        self._clock, self._grab = machine.clock, grab
        self._unix_at_boot_us = time_ns() // 1000 - self._boot_us()
        folder.mkdir(parents=True)
        self._log_input = self._log(
            FILES[1], "timestamp_us,event_type,key_or_button,mouse_x,mouse_y"
        )
        self._log_frame = self._log(
            FILES[3], "frame,timestamp_us,total_ms,capture_ms,fps,queue_size,dropped_frames"
        )
        self._open_video()
        self._stops = [self._clock.repeat(1 / (FRAME_HZ * machine.speed), self._film)]
        if names:
            write = self._log(FILES[2], ",".join(["timestamp_us", *names]))
            period_s = 1 / (MEMORY_HZ * machine.speed)
            self._stops.append(
                self._clock.repeat(period_s, lambda: write(self._boot_us(), *map(read, names)))
            )

    def log_key(self, key: str, down: bool) -> None:
        kind = f"{'MOUSE' if key in MOUSE_BUTTONS else 'KEY'}_{'DOWN' if down else 'UP'}"
        self._log_input(self._boot_us(), kind, _LOGGED_NAMES.get(key, key), 0, 0)

    def stop(self) -> None:
        for stop in self._stops:
            stop()
        while self.frames < 2:
            self._film()
        self._video.mux(self._stream.encode())
        self._video.close()

    def _boot_us(self) -> int:
        return round(1e6 * self._clock.now_s())

    def _log(self, name: str, header: str) -> Callable[..., None]:
        def write(*cells: object) -> None:
            with (self.folder / name).open("a", newline="\r\n") as file:
                file.write(",".join("" if cell is None else str(cell) for cell in cells) + "\n")

        write(header)
        return write

    def _open_video(self) -> None:
        height, width, _ = self._grab().shape
        self._video = av.open(self.folder / FILES[0], "w")
        options = {"crf": "20", "preset": "ultrafast", "g": "60", "threads": "1"}
        self._stream = stream = self._video.add_stream("libx264", options=options)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = width, height, "yuv420p"
        stream.time_base = stream.cctx.time_base = _MICROSECOND
        self._started_us, self._shown_us = self._boot_us(), -1

    def _film(self) -> None:
        elapsed_us = self._boot_us() - self._started_us if self.frames else 0
        self._shown_us = max(elapsed_us, self._shown_us + 1)
        frame = av.VideoFrame.from_ndarray(self._grab(), format="bgr24")
        frame.pts, frame.time_base = self._shown_us, _MICROSECOND
        self._video.mux(self._stream.encode(frame))
        self.frames += 1
        self._log_frame(self.frames, self._unix_at_boot_us + self._boot_us(), 0, 0, FRAME_HZ, 0, 0)
