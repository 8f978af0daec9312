"""Reading a video's own timestamps, and encoding loose frames."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.error import FFmpegError

from ranni_datasets.errors import RanniError

KEYFRAME_EVERY_S = 1  # so that seeking is quick


def frame_times_s(path: Path) -> np.ndarray:
    """When each frame is shown, in order. Only the container is read; nothing is decoded."""
    try:
        with av.open(path, format="mp4") as container:
            stream = container.streams.video[0]
            ticks = [packet.pts for packet in container.demux(stream) if packet.pts is not None]
            if len(ticks) < max(stream.frames, 2):
                raise RanniError(f"{path} is cut short, at {len(ticks)} frames. Copy it again.")
            return np.unique(ticks) * float(stream.time_base or 1)
    except (FFmpegError, IndexError) as error:
        raise RanniError(
            f"{path} is not a readable video ({error}). A recording that was never stopped "
            "cannot be read: leave it out."
        ) from error


def writing_mp4(path: Path) -> OutputContainer:
    """With its index first, so that a browser can seek before it has loaded."""
    return av.open(path, "w", format="mp4", options={"movflags": "faststart"})


def copy_until(source: Path, end_s: float, path: Path) -> None:
    """Copy the start of an MP4, without decoding it."""
    with (
        av.open(source, format="mp4") as original,
        writing_mp4(path) as copy,
    ):
        stream = copy.add_stream_from_template(original.streams.video[0])
        for packet in original.demux(video=0):
            if packet.dts is None or packet.dts * packet.time_base > end_s:
                break
            packet.stream = stream
            copy.mux(packet)


def encode_frames(frames_bgr: Iterable[np.ndarray], fps: float, path: Path) -> None:
    """Frames are [height, width, 3]. The video is H.264, which every browser plays."""
    with writing_mp4(path) as container:
        rate = Fraction(fps).limit_denominator(1000)
        options = {
            "crf": "18",
            "preset": "veryfast",
            "g": str(max(round(fps * KEYFRAME_EVERY_S), 1)),
        }
        stream = container.add_stream("libx264", rate=rate, options=options)
        stream.cctx.pix_fmt = "yuv420p"
        for index, pixels in enumerate(frames_bgr):
            if index == 0:  # This pixel format needs even sides.
                stream.cctx.height, stream.cctx.width = (
                    side + side % 2 for side in pixels.shape[:2]
                )
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="bgr24")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
