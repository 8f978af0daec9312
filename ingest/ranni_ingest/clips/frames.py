"""The frame that is on screen at each step, by the video's own timestamps."""

import math
from array import array
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError

from ranni_datasets.episodes.episode import MAX_EPISODE_STEPS
from ranni_datasets.errors import RanniError

MIN_SIDE_PX, MAX_SIDE_PX = 128, 8192
FRAMES_AHEAD = 6
MISSING_END_S = 0.5  # how much shorter than its stated duration an intact file may be
EARLY_S = 0.002  # Containers round timestamps, some to a millisecond.


class Steps(NamedTuple):
    pts: np.ndarray  # of each step's frame
    times_s: np.ndarray  # as a player shows them


def plan_steps(path: Path, step_hz: float, start_s: float, end_s: float | None) -> Steps:
    """Choose the frames without decoding any. A file that is cut short is refused here."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        width, height = stream.cctx.width, stream.cctx.height
        if not MIN_SIDE_PX <= min(width, height) <= max(width, height) <= MAX_SIDE_PX:
            raise RanniError(
                f"Its picture is {width}x{height}. Sides of {MIN_SIDE_PX} to "
                f"{MAX_SIDE_PX} pixels can be read."
            )
        origin_s = (container.start_time or 0) / av.time_base
        pts, last_s = _timestamps(container, origin_s)
        shown_s = pts * float(stream.time_base or 1) - origin_s
    if start_s >= last_s:
        raise RanniError(f"It is only {last_s:.1f} s long. Give an earlier --start.")
    # Steps count from 0 s whatever the range, so an attempt is the same in any range.
    first = math.ceil((max(start_s, shown_s[0]) - EARLY_S) * step_hz)
    stop = math.ceil((min(end_s or last_s, last_s) - EARLY_S) * step_hz)
    if stop - first > MAX_EPISODE_STEPS:
        raise RanniError(
            f"That is {stop - first:,} steps, and the limit is {MAX_EPISODE_STEPS:,}. "
            "Read it in parts, with --start and --end."
        )
    due_s = np.arange(first, stop) / step_hz
    frames = (np.searchsorted(shown_s, due_s + EARLY_S, "right") - 1).clip(0)
    held = due_s - shown_s[frames] >= 1 / step_hz - EARLY_S  # since before the last step
    return Steps(pts[frames], np.where(held, due_s, shown_s[frames]).clip(0))


def decode_steps(
    path: Path, wanted_pts: np.ndarray, threads: int = 0
) -> Generator[av.VideoFrame, None, None]:
    """A frame for each timestamp, in one pass. With 0 `threads`, FFmpeg chooses."""
    with _opened(path) as container:
        stream, wanted, done = container.streams.video[0], set(wanted_pts.tolist()), 0
        stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", threads
        stream.cctx.open()  # now, as AV1's decoder keeps the skip_frame that it opens with
        if (wanted_pts[0] - (stream.start_time or 0)) * (stream.time_base or 1) > 30:
            # Well before, since some containers land on the next keyframe and not the last.
            container.seek(int(wanted_pts[0] - 20 / (stream.time_base or 1)), stream=stream)
        frame = None
        for packet in container.demux(stream):
            # A frame that no step shows and no other frame builds on is never decoded.
            stream.cctx.skip_frame = "DEFAULT" if packet.pts in wanted else "NONREF"
            for frame in packet.decode():
                while frame.pts is not None and frame.pts >= wanted_pts[done]:
                    yield frame
                    if (done := done + 1) == len(wanted_pts):
                        return
        if frame is None:
            raise RanniError("None of its frames can be decoded. Copy or download it again.")
        yield from [frame] * (len(wanted_pts) - done)


def ahead(frames: Generator[av.VideoFrame, None, None]) -> Generator[av.VideoFrame, None, None]:
    """The same frames, decoded on another thread while the last few are still being read."""
    with closing(frames), ThreadPoolExecutor(1) as decoder:
        coming = deque(decoder.submit(next, frames, None) for _ in range(FRAMES_AHEAD))
        while (frame := coming.popleft().result()) is not None:
            coming.append(decoder.submit(next, frames, None))
            yield frame


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        # A playlist posing as a video must not reach the network.
        options = {"protocol_whitelist": "file"}
        with av.open(path.resolve(), options=options) as container:
            if not container.streams.video or container.streams.video[0].cctx is None:
                raise RanniError("It holds no video that can be decoded.")
            yield container
    except FFmpegError as error:
        raise RanniError(
            f"It is not a video, or is damaged or cut short ({error.strerror}). "
            "Copy or download it again."
        ) from error


def _timestamps(container: InputContainer, origin_s: float) -> tuple[np.ndarray, float]:
    """Every frame's timestamp in order, and the time at which the last frame ends."""
    video, pts, ends, torn = container.streams.video[0], array("q"), {}, False
    for packet in container.demux():  # Sound too, which may outlast the picture.
        if packet.pts is not None and not packet.is_discard:
            index, torn = packet.stream_index, packet.is_corrupt
            ends[index] = max(ends.get(index, 0), packet.pts + (packet.duration or 0))
            if index == video.index:
                pts.append(packet.pts)
    if len(pts) < 2:
        raise RanniError("It has no timed frames. For a screenshot, use `ingest hud`.")
    ends_s = {i: end * float(container.streams[i].time_base or 1) for i, end in ends.items()}
    found_s, stated_s = max(ends_s.values()), (container.duration or 0) / av.time_base
    if torn or found_s < stated_s - MISSING_END_S:
        raise RanniError(
            f"It is cut short, at {found_s:.1f} s of {stated_s:.1f}. Copy or download it again."
        )
    return np.unique(pts), ends_s[video.index] - origin_s
