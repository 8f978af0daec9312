"""The server's own recording of the screen and the keys, and its stream of frames."""

import os
import shutil
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ranni_datasets.errors import RanniError
from ranni_ingest.files.siphon_folder import INPUTS, MEMORY, VIDEO
from ranni_ingest.siphon.link import Link, RefusedError, messages

ANCHOR = "HeroAnimId"  # logged on both sides, to line the two clocks up
STOP_DEADLINE_S = 120  # while the encoder drains
TRANSFER_DEADLINE_S = 3600
MIN_FREE_BYTES = 2**30
STALE_FRAME_S = 3
_FILES = (VIDEO, INPUTS, MEMORY, "perf_data.csv")


def start_recording(link: Link) -> str:
    stop_recording(link)  # One that a dead client left running would block ours.
    reply = link.call("StartRecording", attribute_names=[ANCHOR], output_directory="./recordings")
    return reply.session_id


def stop_recording(link: Link) -> None:
    """Whichever is running: the server ignores the id."""
    with suppress(RefusedError):
        link.call("StopRecording", STOP_DEADLINE_S)


def download(link: Link, recording_id: str, folder: Path) -> None:
    """Make `folder`, only once every file is whole. The server deletes its copy as it finishes."""
    scratch = folder.with_name(f"{folder.name}.incoming")
    scratch.mkdir(exist_ok=True)
    if shutil.disk_usage(scratch).free < MIN_FREE_BYTES:
        raise RanniError("Under 1 GiB of disk is free. Make room, then run `ingest recover`.")
    sizes: dict[str, int] = {}
    request = messages.DownloadRecordingRequest(session_id=recording_id)
    chunks = link.stub.DownloadRecording(request, timeout=TRANSFER_DEADLINE_S)
    with link.errors("DownloadRecording"):
        try:
            for chunk in chunks:
                _append(scratch, chunk, sizes)
        finally:
            chunks.cancel()
    # The final-chunk mark is often missing, so the sizes decide.
    if VIDEO not in sizes or any((scratch / x).stat().st_size != n for x, n in sizes.items()):
        raise RefusedError(f"The server sent only part of {recording_id}.")
    scratch.rename(folder)


def _append(folder: Path, chunk: Any, sizes: dict[str, int]) -> None:
    if chunk.filename not in _FILES:
        raise RefusedError(f"The server sent an unexpected file, {chunk.filename!r}.")
    if chunk.filename not in sizes and chunk.total_size > shutil.disk_usage(folder).free:
        raise RanniError("The recording does not fit the disk. Make room, then `ingest recover`.")
    with (folder / chunk.filename).open("ab" if chunk.filename in sizes else "wb") as file:
        if file.tell() != chunk.offset:
            raise RefusedError(f"The server skipped part of {chunk.filename}.")
        file.write(chunk.data)
        if file.tell() == chunk.total_size:
            file.flush()
            os.fsync(file.fileno())
    sizes[chunk.filename] = chunk.total_size


def decode_frame(frame: Any, width: int, height: int) -> np.ndarray | None:
    """A streamed JPEG as RGB of that size, or None if it is damaged."""
    import cv2

    # JPEG decodes faster at 1/2, 1/4 or 1/8 size. Twice the wanted size is kept, to average over.
    spare = min(frame.width / width, frame.height / height) / 2
    reductions = {
        8: cv2.IMREAD_REDUCED_COLOR_8,
        4: cv2.IMREAD_REDUCED_COLOR_4,
        2: cv2.IMREAD_REDUCED_COLOR_2,
    }
    mode = next((mode for factor, mode in reductions.items() if factor <= spare), cv2.IMREAD_COLOR)
    jpeg = np.frombuffer(frame.data, np.uint8)
    if not jpeg.size or (pixels := cv2.imdecode(jpeg, mode)) is None:
        return None
    pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


class FrameStream:
    """The newest frame, at this size. A thread decodes it, so that no step waits for that."""

    def __init__(self, link: Link, width: int, height: int) -> None:
        self._clock, self._size = link.clock, (width, height)
        self._received = deque[tuple[float, Any]](maxlen=1)  # A slow decoder skips frames.
        self._decoded: tuple[float, np.ndarray] | None = None
        self._woken, self._closed = threading.Event(), False
        self._decoder = threading.Thread(target=self._keep_decoding, daemon=True)
        self._decoder.start()
        request = messages.StreamFramesRequest(format="jpeg", quality=85)
        self._unsubscribe = link.transport.subscribe("StreamFrames", request, self._receive)

    def latest(self) -> tuple[np.ndarray, float]:
        """An RGB frame, and the seconds since it arrived. Only the first one is waited for."""
        deadline_s = self._clock.now_s() + STALE_FRAME_S
        while (now_s := self._clock.now_s()) < deadline_s:
            if self._clock.virtual:  # There, decoding takes no time, and a thread would be a race.
                self._decode()
            if decoded := self._decoded:
                arrived_s, pixels = decoded
                if (age_s := max(now_s - arrived_s, 0)) < STALE_FRAME_S:
                    return pixels.copy(), age_s
                break
            self._clock.sleep(0.01)
        raise RanniError(f"Siphon has sent no frame for {STALE_FRAME_S} s. Restart it.")

    def close(self) -> None:
        self._unsubscribe()
        self._closed = True
        self._woken.set()
        self._decoder.join()

    def _receive(self, frame: Any) -> None:
        self._received.append((self._clock.now_s(), frame))
        if not self._clock.virtual:
            self._woken.set()

    def _keep_decoding(self) -> None:
        while not self._closed:
            self._woken.wait()
            self._woken.clear()
            self._decode()

    def _decode(self) -> None:
        if self._received:
            arrived_s, frame = self._received.pop()
            if (pixels := decode_frame(frame, *self._size)) is not None:
                self._decoded = arrived_s, pixels
