"""Pictures and videos assembled from the real stills."""

import csv
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
from support import SHARED, real

FRAMES = SHARED / "frames"


def labels():
    return list(csv.DictReader((real("frames") / "labels.csv").read_text().splitlines()))


def resized(image, height):
    method = cv2.INTER_AREA if height < len(image) else cv2.INTER_CUBIC
    return cv2.resize(image, (height * 16 // 9 // 2 * 2, height), interpolation=method)


@cache
def still(name, height=1080):
    return resized(cv2.imread(str(real("frames") / f"{name}.jpg")), height)


def with_bars(scene, boss=None, hp=None, trail=0.0, lift=0):
    """The game's own bars, cut from two stills and laid over a 1080p scene at any level."""
    image = still(scene).copy() if isinstance(scene, str) else scene.copy()
    if boss is not None:
        rows = slice(867 - lift, 880 - lift)
        _lay(image[rows], still("died_margit")[867:880], 462, 1462, boss, trail)
    if hp is not None:
        _lay(image[47:60], still("explore_2")[43:56], 154, 959, hp, trail)
    return image


def _lay(rows, full, start, end, frac, trail):
    tick = start + round(frac * (end - start))
    rows[:10, start:end] //= 2
    rows[:10, tick : min(tick + round(trail * (end - start)), end)] = (25, 115, 140)
    if frac:
        rows[:10, start:tick] = full[:10, start:tick]
        rows[:7, tick - 25 : tick + 2][:, max(start - tick + 25, 0) :] = full[
            :7, end - min(25, tick - start) : end + 2
        ]
    rows[10:, start : end + 2] = full[10:, start : end + 2]
    rows[:, start - 12 : start + 4] = full[:, start - 12 : start + 4]


def write_footage(
    path, shots, height=360, fps=12, codec="libx264", border=0, crf=24, **container_options
):
    """Shots are (a still's name or a picture, seconds). With `fps=None`, each is one frame."""
    options = {
        "libx264": {"preset": "superfast", "crf": str(crf)},
        "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "30"},
        "libsvtav1": {"preset": "12", "crf": "30"},
    }[codec]
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, rate=fps or 30, options=options)
        stream.cctx.time_base = time_base = Fraction(1, 600)
        clock_s = 0
        for picture, seconds in shots:
            image = still(picture, height) if isinstance(picture, str) else resized(picture, height)
            image = np.pad(image, [(border, border), (2 * border, 2 * border), (0, 0)])
            frame = av.VideoFrame.from_ndarray(image, format="bgr24").reformat(format="yuv420p")
            if not clock_s:
                stream.cctx.height, stream.cctx.width = image.shape[:2]
            for time_s in np.arange(round(seconds * fps)) / fps if fps else [0]:
                frame.pts, frame.time_base = round((clock_s + time_s) * 600), time_base
                container.mux(stream.encode(frame))
            clock_s += seconds
        container.mux(stream.encode())
    return path
