"""Clips. Frames are encoded once into a small scratch video, and each clip is cut from that."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType

from ranni_ingest.clips.layout import HEIGHT_PX, WIDTH_PX
from ranni_ingest.clips.picture import Picture
from ranni_ingest.video import KEYFRAME_EVERY_S, writing_mp4

CLIP_WIDTH_PX, CLIP_HEIGHT_PX = 480, 270
_PLANE_SIZES = [(CLIP_WIDTH_PX // n, CLIP_HEIGHT_PX // n) for n in (1, 2, 2)]


class ClipEncoder:
    """H.264 with a frame for each step that is added, timed by the step's number."""

    def __init__(self, container: OutputContainer, step_hz: float) -> None:
        # With no B-frames, a clip can end on any frame.
        options = {"preset": "superfast", "crf": "28", "bf": "0", "forced-idr": "1"}
        options |= {"g": str(max(round(step_hz * KEYFRAME_EVERY_S), 1)), "tune": "zerolatency"}
        self._container = container
        self._stream = container.add_stream("libx264", rate=_rate(step_hz), options=options)
        self._stream.cctx.width, self._stream.cctx.height = CLIP_WIDTH_PX, CLIP_HEIGHT_PX
        self._stream.cctx.thread_count = 1  # so that a clip has the same bytes on any machine
        self.keyframe_steps: list[int] = []

    def add(self, step: int, picture: Picture, source: av.VideoFrame, keyframe: bool) -> None:
        planes = [
            picture.resample(plane, (0, 0, WIDTH_PX, HEIGHT_PX), size).ravel()
            for plane, size in zip(picture.planes, _PLANE_SIZES, strict=True)
        ]
        packed = np.concatenate(planes).reshape(-1, CLIP_WIDTH_PX)
        frame = av.VideoFrame.from_ndarray(packed, format="yuv420p")
        encoder = self._stream.cctx
        if not encoder.is_open:
            encoder.colorspace, encoder.color_range = source.colorspace or 2, source.color_range
        frame.colorspace, frame.color_range = encoder.colorspace, encoder.color_range
        frame.pts, frame.pict_type = step, PictureType.I if keyframe else PictureType.NONE
        for packet in self._stream.encode(frame):  # With zero latency, this frame's own.
            self.keyframe_steps += [step] * packet.is_keyframe
            self._container.mux(packet)


@contextmanager
def recording(path: Path, step_hz: float) -> Iterator[ClipEncoder]:
    with av.open(path, "w", format="mp4", options={"movie_timescale": "1000000"}) as container:
        yield ClipEncoder(container, step_hz)


def copy_clip(
    scratch_video: Path, step_hz: float, keyframe_step: int, stop_step: int, path: Path
) -> None:
    with (
        av.open(scratch_video, format="mp4") as source,
        writing_mp4(path) as clip,
    ):
        original = source.streams.video[0]
        stream = clip.add_stream_from_template(original)
        ticks_per_step = round(1 / (_rate(step_hz) * (original.time_base or 1)))
        source.seek(keyframe_step * ticks_per_step, stream=original)
        for packet in source.demux(original):
            if packet.pts is None or (step := round(packet.pts / ticks_per_step)) >= stop_step:
                break
            if step >= keyframe_step:
                packet.pts = packet.dts = (step - keyframe_step) * ticks_per_step
                packet.duration, packet.stream = ticks_per_step, stream
                clip.mux(packet)


def _rate(step_hz: float) -> Fraction:
    return Fraction(step_hz).limit_denominator(1000)
