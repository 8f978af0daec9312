"""Where the game may lie in a desktop or a stream's layout: in a 16:9 box with straight edges."""

import itertools

import cv2
import numpy as np

from ranni_ingest.clips.layout import Box
from ranni_ingest.clips.picture import ASPECT

MIN_SHARE = 0.3  # of the picture's width
MIN_WIDTH_PX = 320
MAX_STRETCH = 0.04  # A layout may squeeze the game a little.
EDGES, BOXES = 8, 5  # how many are tried
SAMPLES, SMOOTHED = 160, 9  # along each line
MIN_EDGE = 4  # in brightness
UNSEEN_SIDE = 0.5  # what a side counts for if it is the picture's own
MIN_SIDES = 2.2  # of a box's four that must show


def framed_boxes(luma: np.ndarray) -> list[Box]:
    """The likeliest first. The bottom edge may be missing, as under a taskbar."""
    height, width = luma.shape
    if width < MIN_WIDTH_PX or height < MIN_WIDTH_PX / ASPECT:
        return []
    rows, columns = _edges(luma), _edges(luma.T)
    ys, xs = _strongest(rows), _strongest(columns)
    scores: dict[Box, float] = {}
    for (left, right), top in itertools.product(itertools.combinations(xs, 2), ys):
        tall = (right - left) / ASPECT
        if right - left < max(MIN_SHARE * width, MIN_WIDTH_PX) or top + 0.9 * tall > height:
            continue
        for bottom in {*ys, round(top + tall)}:
            if (stretch := abs((bottom - top) / tall - 1)) < MAX_STRETCH:
                across = [_share(rows, y, left / width, right / width) for y in (top, bottom)]
                down = [_share(columns, x, top / height, bottom / height) for x in (left, right)]
                if sum(across + down) > MIN_SIDES:
                    scores[left, top, right, bottom] = sum(across + down) - 20 * stretch
    return sorted(scores, key=scores.__getitem__, reverse=True)[:BOXES]


def _edges(luma: np.ndarray) -> np.ndarray:
    """For the line above each row, whether a straight edge runs along it at each sample."""
    sampled = luma[:, np.linspace(0, luma.shape[1] - 1, SAMPLES, dtype=int)].astype(np.float32)
    step = np.abs(cv2.blur(np.diff(sampled, axis=0), (SMOOTHED, 1)))
    sharpest = step >= cv2.dilate(step, np.ones((3, 1), np.uint8))
    return np.pad(sharpest & (step > MIN_EDGE), [(1, 1), (0, 0)])


def _strongest(edges: np.ndarray) -> list[int]:
    """The lines with the best edge along some third of them, and the picture's own sides."""
    best = cv2.blur(edges.astype(np.float32), (SAMPLES // 3, 1)).max(axis=1) + edges.mean(axis=1)
    return sorted({0, len(edges) - 1, *np.argsort(-best, kind="stable")[:EDGES].tolist()})


def _share(edges: np.ndarray, line: int, start: float, stop: float) -> float:
    if not 0 < line < len(edges) - 1:
        return UNSEEN_SIDE
    return float(edges[line, int(start * SAMPLES) : int(stop * SAMPLES)].mean())
