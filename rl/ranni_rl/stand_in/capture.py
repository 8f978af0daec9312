"""The stand-in's own recordings, in the four files that Siphon writes."""

import random
import threading
from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path
from time import monotonic_ns, time_ns

import av
import numpy as np

from ranni_ingest.user_files import ARROWS, MOUSE_BUTTONS

FRAME_HZ, MEMORY_HZ = 16.4, 30  # in game time
_LOGGED_NAMES = {sent: logged for logged, sent in ARROWS.items()}


class Capture:
    def __init__(
        self,
        root: Path,
        names: Sequence[str],
        read: Callable[[], dict[str, float]],
        grab: Callable[[], np.ndarray],
        speed: float,
    ) -> None:
        self.id = f"rec_{time_ns() // 10**6}_{random.randint(1000, 9999)}"
        self.folder, self.frames, self._stop = root / self.id, 0, threading.Event()
        self.folder.mkdir()
        self._inputs = self._log(
            "inputs.csv", "timestamp_us,event_type,key_or_button,mouse_x,mouse_y"
        )
        self._threads = [
            threading.Thread(target=self._read_memory, args=[names, read, speed], daemon=True),
            threading.Thread(target=self._film, args=[grab, speed], daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def log_key(self, key: str, down: bool) -> None:
        kind = f"{'MOUSE' if key in MOUSE_BUTTONS else 'KEY'}_{'DOWN' if down else 'UP'}"
        self._inputs(monotonic_ns() // 1000, kind, _LOGGED_NAMES.get(key, key), 0, 0)

    def stop(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _log(self, name: str, header: str) -> Callable[..., None]:
        def write(*cells: object) -> None:
            with (self.folder / name).open("a", newline="\r\n") as file:
                file.write(",".join(map(str, cells)) + "\n")

        write(header)
        return write

    def _read_memory(self, names: Sequence[str], read: Callable[[], dict], speed: float) -> None:
        if names:
            write = self._log("memory_data.csv", ",".join(["timestamp_us", *names]))
            while not self._stop.is_set():
                now_us, values = monotonic_ns() // 1000, read()
                write(now_us, *(values.get(name, "") for name in names))
                self._stop.wait(1 / (MEMORY_HZ * speed))

    def _film(self, grab: Callable[[], np.ndarray], speed: float) -> None:
        write = self._log(
            "perf_data.csv", "frame,timestamp_us,total_ms,capture_ms,fps,queue_size,dropped_frames"
        )
        started_us, (height, width, _) = monotonic_ns() // 1000, grab().shape
        with av.open(self.folder / "video.mp4", "w") as container:
            options = {"crf": "20", "preset": "ultrafast", "g": "60", "threads": "1"}
            stream = container.add_stream("libx264", options=options)
            stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = width, height, "yuv420p"
            stream.time_base = stream.cctx.time_base = tick = Fraction(1, 10**6)
            while self.frames < 2 or not self._stop.is_set():
                elapsed_us = monotonic_ns() // 1000 - started_us
                frame = av.VideoFrame.from_ndarray(grab(), format="bgr24")
                frame.pts, frame.time_base = elapsed_us if self.frames else 0, tick
                container.mux(stream.encode(frame))
                self.frames += 1
                write(self.frames, time_ns() // 1000, 0, 0, FRAME_HZ, 0, 0)
                busy_s = (monotonic_ns() // 1000 - started_us - elapsed_us) / 1e6
                self._stop.wait(max(1 / (FRAME_HZ * speed) - busy_s, 0.001))
            container.mux(stream.encode())
