"""Steps over UDP into a journal, with their frames, and such a journal as an episode.

Frames are kept losslessly, so a model of a recording sees exactly what live play does. They go to
a bare H.264 stream, which can be read wherever a kill cuts it.
"""

import hashlib
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import av
import numpy as np
from av.error import FFmpegError

from ranni_datasets.episodes.episode import MAX_STEP_HZ, Episode, build_episode
from ranni_datasets.util.files import sha256_of
from ranni_ingest.journal import ROWS, Journal
from ranni_ingest.udp.settings import Press
from ranni_ingest.video import writing_mp4

FRAMES = "frames.h264"
KEYFRAME_EVERY = 64
MAX_WAITING_FRAMES = 32
MAX_VIDEO_FPS = 60
# Unless the stream says all of this, Chromium shows its RGB planes as if they were YUV.
SRGB = "colorprim=bt709:transfer=iec61966-2-1:colormatrix=gbr"
NUMBERS = ("time_s", "reward", "e3b_bonus", "model_bonus", "action_prob")


def bindings_of(keys: Sequence[Press]) -> dict[str, str]:
    """Over UDP, what is sent is the action's index."""
    return {str(index): press.label for index, press in enumerate(keys)}


class EpisodeRecorder:
    """Call `see` with each frame, and `add` with each step. `finish` hands back the journal."""

    def __init__(self, journal: Journal, shape: tuple[int, ...], crf: int = 0) -> None:
        self._journal = journal
        self._started_s = self._seen_s = 0.0
        self._codec: Any = av.CodecContext.create("libx264rgb", "w")
        self._codec.height, self._codec.width = shape[:2]
        self._codec.pix_fmt, self._codec.time_base = "rgb24", Fraction(1, MAX_VIDEO_FPS)
        self._codec.gop_size, self._codec.thread_count = KEYFRAME_EVERY, 1
        self._codec.options = {"crf": str(crf), "preset": "ultrafast", "tune": "zerolatency"}
        self._codec.options["x264-params"] = SRGB
        self._encoder, self._frames = ThreadPoolExecutor(1), 0
        self._waiting: deque[Future] = deque()

    def see(self, frame: np.ndarray) -> None:
        self._seen_s = perf_counter()
        self._started_s = self._started_s or self._seen_s
        self._waiting.append(self._encoder.submit(self._encode, frame, self._frames))
        self._frames += 1
        while self._waiting and (
            self._waiting[0].done() or len(self._waiting) > MAX_WAITING_FRAMES
        ):
            self._waiting.popleft().result()

    def add(self, action: int, acknowledged: bool, **numbers: float | None) -> None:
        """The action taken on the last frame seen, and what followed it."""
        row = {
            "time_s": self._seen_s - self._started_s,
            "action": action,
            "acknowledged": acknowledged,
        }
        self._journal.append(row | numbers)

    def finish(self) -> Journal:
        self._encoder.shutdown()
        return self._journal

    def _encode(self, pixels: np.ndarray, index: int) -> None:
        frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
        frame.pts = index
        with (self._journal.folder / FRAMES).open("ab") as file:
            file.write(b"".join(map(bytes, self._codec.encode(frame))))


def journal_episode(journal: Journal) -> Episode | None:
    header, lines = journal.header, journal.rows()
    if len(lines) < 2:
        return None
    columns = {name: np.array([line.get(name) for line in lines], float) for name in NUMBERS}
    step_hz = min((len(lines) - 1) / max(lines[-1]["time_s"], 1e-9), MAX_STEP_HZ)
    fps = Fraction(min(max(round(step_hz), 1), MAX_VIDEO_FPS))
    steps, frames = np.arange(len(lines)), min(_whole_frames(journal.folder / FRAMES), len(lines))
    columns["video_time_s"] = np.where(steps < frames, steps / float(fps), np.nan)
    taken = np.array([str(line["action"]) for line in lines])
    unacknowledged = np.array([not line["acknowledged"] for line in lines])
    identity = f"{journal.folder.name}{sha256_of(journal.folder / ROWS)}"
    episode = build_episode(
        columns,
        source=header.source,
        source_name=journal.folder.name,
        boss=header.boss,
        step_hz=round(step_hz, 2) or step_hz,
        policy=header.policy,
        outcome="timeout",
        keybinds=header.bindings,
        actions={name: taken == index for index, name in header.bindings.items()},
        suspect={"missed_step": unacknowledged | np.isnan(columns["reward"])},
        content_hash=hashlib.sha256(identity.encode()).hexdigest(),
    )
    write_video = partial(_write_mp4, journal.folder / FRAMES, frames, fps)
    return episode._replace(write_video=write_video if frames else None)


def _whole_frames(path: Path) -> int:
    """The last may be cut short. Otherwise it is what followed the last step, which has no row."""
    try:
        with av.open(path, format="h264") as stream:
            return max(sum(packet.size > 0 for packet in stream.demux()) - 1, 0)
    except FFmpegError:
        return 0


def _write_mp4(source: Path, frames: int, fps: Fraction, path: Path) -> None:
    with (
        av.open(source, format="h264") as bare,
        writing_mp4(path) as video,
    ):
        stream = video.add_stream_from_template(bare.streams.video[0])
        for index, packet in zip(range(frames), bare.demux(), strict=False):
            packet.stream, packet.time_base = stream, 1 / fps
            packet.pts, packet.dts, packet.duration = index, index, 1
            video.mux(packet)
