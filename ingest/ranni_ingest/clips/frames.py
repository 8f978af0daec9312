"""The frame that is on screen at each step, by the video's own timestamps."""

import itertools
import math
from array import array
from collections import defaultdict, deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc, VideoReformatter
from av.video.stream import VideoStream

from ranni_datasets.episodes.episode import MAX_EPISODE_STEPS
from ranni_datasets.errors import RanniError
from ranni_ingest.clips.layout import WIDTH_PX
from ranni_ingest.clips.packets import Packets, opened

MIN_SIDE_PX, MAX_SIDE_PX = 128, 8192
FRAMES_AHEAD = 6
MISSING_END_S = 0.5  # how much shorter than its stated duration an intact file may be
EARLY_S = 0.002  # Containers round timestamps, some to a millisecond.
MAX_LATE_S = 0.1  # A frame this near may stand in for a damaged one.
MIN_HOLE_S = 0.5  # with no frame, in a video that otherwise has a steady rate
_HDR_CURVES = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)  # PQ and HLG


class Steps(NamedTuple):
    pts: np.ndarray  # of each step's frame
    times_s: np.ndarray  # as a player shows them
    missing: np.ndarray  # whether the file has a hole there
    stream: int
    seekable: bool  # not if its clock restarts
    end_s: float
    cut_short: bool


@dataclass
class Damage:
    """What decoding finds wrong."""

    lost: list[int] = field(default_factory=list)  # steps that show another moment's frame
    errors_s: list[float] = field(default_factory=list)


def plan_steps(path: Path, step_hz: float, start_s: float, end_s: float | None) -> Steps:
    """Choose the frames without decoding any."""
    with opened(path) as container:
        packets = Packets(container)
        stream, pts, last_s, cut_short = _timestamps(container, packets)
        width, height = stream.cctx.width, stream.cctx.height
        if not MIN_SIDE_PX <= min(width, height) <= max(width, height) <= MAX_SIDE_PX:
            raise RanniError(
                f"Its picture is {width}x{height}. Sides of {MIN_SIDE_PX} to "
                f"{MAX_SIDE_PX} pixels can be read."
            )
        shown_s = pts * float(stream.time_base or 1)
        origin_s = min((container.start_time or 0) / av.time_base, shown_s[0])
        shown_s, last_s, index = shown_s - origin_s, last_s - origin_s, stream.index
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
    times_s = np.where(held, due_s, shown_s[frames]).clip(0)
    missing = held & _holes(shown_s)[frames]
    return Steps(pts[frames], times_s, missing, index, not packets.restarted, last_s, cut_short)


def decode_steps(
    path: Path, steps: Steps, damage: Damage, threads: int = 0
) -> Generator[av.VideoFrame]:
    """A frame for each step, in one pass, and never HDR. With 0 `threads`, FFmpeg chooses."""
    damage.lost += np.flatnonzero(steps.missing).tolist()
    tone_mapper, done, shown = VideoReformatter(), 0, None
    for frame, tick_s in _decoded(path, steps, damage, threads):
        while frame.pts is not None and frame.pts >= steps.pts[done]:
            if (frame.pts - steps.pts[done]) * tick_s > MAX_LATE_S:
                damage.lost.append(done)
            elif frame.is_corrupt:  # FFmpeg has patched it from its neighbours.
                damage.errors_s.append(steps.times_s[done])
            yield (shown := _tone_mapped(frame, tone_mapper))
            if (done := done + 1) == len(steps.pts):
                return
    if shown is None:
        raise RanniError("None of its frames can be decoded. Copy or download it again.")
    damage.lost += range(done, len(steps.pts))
    yield from [shown] * (len(steps.pts) - done)


def _decoded(
    path: Path, steps: Steps, damage: Damage, threads: int
) -> Iterator[tuple[av.VideoFrame, float]]:
    """The frames that can be decoded, and the seconds in a tick of their timestamps."""
    with opened(path) as container:
        stream = next(x for x in container.streams.video if x.index == steps.stream)
        wanted, tick_s = set(steps.pts.tolist()), float(stream.time_base or 1)
        stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", threads
        stream.cctx.open()  # now, as AV1's decoder keeps the skip_frame that it opens with
        if steps.seekable and (steps.pts[0] - (stream.start_time or 0)) * tick_s > 30:
            # Well before, since some containers land on the next keyframe and not the last.
            container.seek(int(steps.pts[0] - 20 / tick_s), stream=stream)
        packets = (x for x in Packets(container) if x.stream_index == steps.stream)
        for packet in itertools.chain(packets, [None]):
            pts = None if packet is None else packet.pts
            # A frame that no step shows and no other frame builds on is never decoded.
            stream.cctx.skip_frame = "DEFAULT" if pts in wanted else "NONREF"
            try:
                yield from ((frame, tick_s) for frame in stream.cctx.decode(packet))
            except FFmpegError:
                if pts is not None and pts >= steps.pts[0]:
                    damage.errors_s.append(steps.times_s[0] + (pts - steps.pts[0]) * tick_s)


def _tone_mapped(frame: av.VideoFrame, tone_mapper: VideoReformatter) -> av.VideoFrame:
    if frame.color_trc not in _HDR_CURVES:
        return frame
    shrink = max(max(frame.width, frame.height) / WIDTH_PX, 1)  # The cost is by the pixel.
    return tone_mapper.reformat(
        frame,
        *(2 * round(side / shrink / 2) for side in (frame.width, frame.height)),
        format="yuv420p",
        dst_colorspace=Colorspace.ITU709,
        dst_color_trc=ColorTrc.BT709,
        dst_color_primaries=ColorPrimaries.BT709,
    )


def ahead(frames: Generator[av.VideoFrame]) -> Generator[av.VideoFrame]:
    """The same frames, decoded on another thread while the last few are still being read."""
    with closing(frames), ThreadPoolExecutor(1) as decoder:
        coming = deque(decoder.submit(next, frames, None) for _ in range(FRAMES_AHEAD))
        while (frame := coming.popleft().result()) is not None:
            coming.append(decoder.submit(next, frames, None))
            yield frame


def _timestamps(
    container: InputContainer, packets: Packets
) -> tuple[VideoStream, np.ndarray, float, bool]:
    """The video, its frames' timestamps in order, its end, and whether the file is cut short.

    The video is the stream with the most frames, since a cover picture is a stream too.
    """
    stamps, ends, torn = defaultdict(lambda: array("q")), {}, False
    videos = {x.index: x for x in container.streams.video if x.cctx is not None}
    if not videos:
        raise RanniError("It holds no video that can be decoded.")
    for packet in packets:  # Sound too, which may outlast the picture.
        if packet.pts is not None and not packet.is_discard:
            index, torn = packet.stream_index, packet.is_corrupt
            ends[index] = max(ends.get(index, 0), packet.pts + (packet.duration or 0))
            if index in videos and not torn:
                stamps[index].append(packet.pts)
    video = videos[max(videos, key=lambda index: len(stamps[index]))]
    if len(stamps[video.index]) < 2:
        raise RanniError("It has no timed frames. For a screenshot, use `ingest hud`.")
    ends_s = {i: end * float(container.streams[i].time_base or 1) for i, end in ends.items()}
    stated_s = 0 if packets.restarted else (container.duration or 0) / av.time_base
    cut_short = torn or max(ends_s.values()) < stated_s - MISSING_END_S
    return video, np.unique(stamps[video.index]), ends_s[video.index], cut_short


def _holes(shown_s: np.ndarray) -> np.ndarray:
    """Whether frames are missing after each. With a variable rate, a long frame is no hole."""
    lasts_s = np.diff(shown_s, append=shown_s[-1])
    irregular = lasts_s > 2 * np.median(lasts_s)
    return irregular & (lasts_s > MIN_HOLE_S) & (irregular.mean() < 0.02)
