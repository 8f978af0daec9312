"""The server's own recording of the screen and the keys, and its stream of frames."""

import os
import shutil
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


class FrameStream:
    """Keeps only the newest frame, and decodes one only when it is asked for."""

    def __init__(self, link: Link) -> None:
        self._clock = link.clock
        self._newest: tuple[float, bytes] | None = None
        request = messages.StreamFramesRequest(format="jpeg", quality=85)
        self._unsubscribe = link.transport.subscribe("StreamFrames", request, self._receive)

    def latest(self, width: int, height: int) -> tuple[np.ndarray, float]:
        """An RGB frame, and its age in seconds. If none has come since, it is the last again."""
        import cv2

        deadline_s = self._clock.now_s() + STALE_FRAME_S
        while self._newest is None and self._clock.now_s() < deadline_s:
            self._clock.sleep(0.01)
        arrived_s, jpeg = self._newest or (0, b"")
        fresh = jpeg and self._clock.now_s() - arrived_s < STALE_FRAME_S
        pixels = (
            cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB) if fresh else None
        )
        if pixels is None:
            raise RanniError(f"Siphon has sent no frame for {STALE_FRAME_S} s. Restart it.")
        age_s = self._clock.now_s() - arrived_s
        return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), age_s

    def close(self) -> None:
        self._unsubscribe()

    def _receive(self, frame: Any) -> None:
        self._newest = self._clock.now_s(), frame.data
