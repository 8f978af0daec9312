"""Cutting parts out of a still or a decoded frame, and finding the game within black borders.

A frame is never converted whole: the parts that the HUD occupies are a tenth of it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import av
import cv2
import numpy as np

from ranni_ingest.clips.layout import HEIGHT_PX, WIDTH_PX, Box

ASPECT = WIDTH_PX / HEIGHT_PX
ASPECT_TOLERANCE = 0.01
BLACK = 10  # the brightest that a border gets through compression
_FULL_RANGE = 2  # FFmpeg's number for it
_LUMA_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}  # of red and blue: BT.709, BT.2020
_BT601 = (0.299, 0.114)


@dataclass(frozen=True)
class Picture:
    planes: Sequence[np.ndarray]  # luma and two of chroma, which may be smaller
    to_bgr: np.ndarray  # [3, 4], affine
    viewport: Box  # where the game is, in pixels of the first plane

    @classmethod
    def of_image(cls, bgr: np.ndarray) -> Self:
        luma, red, blue = cv2.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb))
        return cls((luma, blue, red), _to_bgr(_BT601, True), (0, 0, *luma.shape[::-1]))

    @classmethod
    def of_frame(cls, frame: av.VideoFrame) -> Self:
        turns = round(frame.rotation / 90)  # as its flag tells a player
        if frame.format.name not in ("yuv420p", "yuvj420p", "yuv422p", "yuv444p"):
            frame = frame.reformat(format="yuv420p")
        planes = [
            np.rot90(np.asarray(plane).reshape(plane.height, -1)[:, : plane.width], turns)
            for plane in frame.planes
        ]
        shares = _LUMA_SHARES.get(frame.colorspace, _BT601)
        to_bgr = _to_bgr(shares, frame.color_range == _FULL_RANGE)
        height, width = planes[0].shape
        return cls(planes, to_bgr, (0, 0, width, height))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.planes[0].shape

    def within(self, viewport: Box) -> Self:
        return replace(self, viewport=viewport)

    def locate(self, box: Box) -> Box:
        """A box of the game's own 1920x1080 picture, in pixels of this one."""
        left, top, right, bottom = self.viewport
        across, down = (right - left) / WIDTH_PX, (bottom - top) / HEIGHT_PX
        x0, y0, x1, y1 = box
        return left + x0 * across, top + y0 * down, left + x1 * across, top + y1 * down

    def cut(self, box: Box, shrink: tuple[int, int] = (1, 1)) -> np.ndarray:
        """A box of the game's picture as BGR, at 1920x1080's scale over `shrink`."""
        size = round((box[2] - box[0]) / shrink[0]), round((box[3] - box[1]) / shrink[1])
        parts = [self.resample(plane, box, size) for plane in self.planes]
        return cv2.transform(cv2.merge(parts), self.to_bgr)

    def resample(self, plane: np.ndarray, box: Box, size: tuple[int, int]) -> np.ndarray:
        """A box of the game's picture, from one plane, at a width and height."""
        (height, width), (full_height, full_width) = plane.shape, self.planes[0].shape
        shares = (width / full_width, height / full_height) * 2
        x0, y0, x1, y1 = (
            side * share for side, share in zip(self.locate(box), shares, strict=True)
        )
        left, top = min(max(int(x0), 0), width - 1), min(max(int(y0), 0), height - 1)
        part = plane[top : math.ceil(y1), left : math.ceil(x1)]
        x, y, across, down = x0 - left, y0 - top, (x1 - x0) / size[0], (y1 - y0) / size[1]
        while min(across, down) >= 2:  # Halving is OpenCV's quickest way not to alias.
            part = cv2.resize(part, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            x, y, across, down = x / 2, y / 2, across / 2, down / 2
        if (x, y, across, down) == (0, 0, 1, 1) and part.shape[::-1] == size:
            return part
        placing = np.array([[across, 0, x + across / 2 - 0.5], [0, down, y + down / 2 - 0.5]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(part, placing, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def brightness(self) -> float:
        """The median, from 0 to 255."""
        left, top, right, bottom = (max(round(side), 0) for side in self.viewport)
        stride = (right - left) // 24 + 1
        luma = np.median(self.planes[0][top:bottom:stride, left:right:stride])
        return float(self.to_bgr[0] @ (luma, 128, 128, 1))

    def viewports(self, previous: Box | None = None) -> list[Box]:
        """Where the game may be, likeliest first. A dark scene can pass for a border."""
        height, width = self.planes[0].shape
        left, top, right, bottom = lit = self._lit_box()
        exact = abs((right - left) / (bottom - top) / ASPECT - 1) < ASPECT_TOLERANCE
        fitted = min(width, height * ASPECT)
        around_lit = max(width - 2 * min(left, width - right), ASPECT * (height - 2 * top))
        centred = [
            ((width - x) / 2, (height - x / ASPECT) / 2, (width + x) / 2, (height + x / ASPECT) / 2)
            for x in (fitted, min(max(around_lit, fitted / 2), fitted))
        ]
        distinct: list[Box] = []
        for box in (lit if exact else None, previous, *centred, (0, 0, width, height)):
            if box and all(math.dist(box, x) > width / 700 for x in distinct):
                distinct.append(box)
        return distinct

    def _lit_box(self) -> Box:
        luma = self.planes[0]
        black = (BLACK - self.to_bgr[0] @ (0, 128, 128, 1)) / self.to_bgr[0, 0]
        stride = len(luma) // 32 + 1
        # Shares, since a picture's edge rings into the border.
        rows = np.flatnonzero(_lit_share(luma[:, ::stride], black, 1) > 0.2)
        columns = np.flatnonzero(_lit_share(luma[::stride], black, 0) > 0.2)
        if len(rows) < len(luma) / 4 or len(columns) < luma.shape[1] / 4:
            return 0, 0, luma.shape[1], len(luma)
        return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def _lit_share(luma: np.ndarray, black: float, axis: int) -> np.ndarray:
    return cv2.reduce((luma > int(black)).view(np.uint8), axis, cv2.REDUCE_AVG, dtype=cv2.CV_32F)


@cache
def _to_bgr(shares: tuple[float, float], full_range: bool) -> np.ndarray:
    red, blue = shares
    luma = np.array([blue, 1 - red - blue, red])
    chroma = (np.array([[1, 0, 0], [0, 0, 1]]) - luma) / [[2 - 2 * blue], [2 - 2 * red]]
    to_yuv = np.vstack([luma, chroma]) * (
        1 if full_range else np.array([[219], [224], [224]]) / 255
    )
    inverse = np.linalg.inv(to_yuv)
    return np.column_stack([inverse, -inverse @ (0 if full_range else 16, 128, 128)])
