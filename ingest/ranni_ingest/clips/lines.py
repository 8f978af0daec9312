"""A line of pixels along a bar at each step, and what each column of it shows.

Blur mixes the scene into a bar, and mixes colour more than brightness. How much, and the fill's
own colour, are fitted to the stretch of video, so no threshold assumes a sharp picture.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ranni_ingest.clips.layout import BarLayout
from ranni_ingest.clips.picture import Picture

COLUMN_PX = 2
BEFORE, AFTER = 12, 28  # columns kept on either side of the longest bar
ORNAMENT = 4  # columns at the bar's start that never show the fill's colour
PALE = 6  # columns before a tick that are too pale to show it
# Rows of a strip, each 2 px high. It starts 9 px above a bar's top.
RISE_PX, ABOVE, INSIDE, BELOW = 9, 1, 6, 13
TRAIL_BGR = np.array([25, 115, 138], np.float32)
USUAL_BLEED = np.array([0.1, 0.2, 0.2], np.float32)  # if the scene varies too little to tell
UNLIKE, UNLIKE_TRAIL, SURE = 26, 32, 8  # distances in YUV: from a colour, and between two fits
ODD_COLUMN = 0.3  # what a column that fits nothing counts against a fill
# Brightness counts for less, since the scene's texture is mostly in it.
_TO_YUV = np.array(
    [[0.068, 0.352, 0.179], [0.5, -0.331, -0.169], [-0.081, -0.419, 0.5]], np.float32
)


class Looks(NamedTuple):
    """Arrays of [step, column]."""

    fill: np.ndarray  # from -1 to 1, and 0 where an empty track would look the same
    trail: np.ndarray
    drawn: np.ndarray  # from -1 for the bare scene, to 1 for any part of a bar
    white: np.ndarray  # the weakest channel


def cut_strip(picture: Picture, bar: BarLayout, top: float, rows: int) -> np.ndarray:
    left, top = bar.start - COLUMN_PX * (BEFORE + 0.5), top - RISE_PX
    width_px = bar.end - bar.start + COLUMN_PX * (BEFORE + 4 + AFTER)
    return picture.cut((left, top, left + width_px, top + 2 * rows), (COLUMN_PX, 2))


def line_of(strip: np.ndarray, inside: int, beside: tuple[int, int]) -> np.ndarray:
    """[2, column, BGR]: the bar's inside, about one row, and the scene, from two."""
    edges = cv2.addWeighted(strip[inside - 1], 0.5, strip[inside + 1], 0.5, 0)
    scene = cv2.addWeighted(strip[beside[0]], 0.5, strip[beside[1]], 0.5, 0)
    return np.stack([cv2.addWeighted(edges, 0.6, strip[inside], 0.4, 0), scene])


def starts_red(strip: np.ndarray) -> bool:
    """Whether a thin red line begins where a bar would: a hint that survives any blur."""
    blue, green, red = np.moveaxis(strip[[ABOVE, INSIDE, BELOW], : BEFORE + 100].astype(int), -1, 0)
    above, inside, below = red / (blue + green + red + 30)
    redder = inside - np.maximum(above, below) > 0.04
    return bool(redder[BEFORE + ORNAMENT :].mean() > 0.55 and redder[: BEFORE // 2].mean() < 0.6)


def look(lines: np.ndarray, filled_px: dict[int, float]) -> Looks:
    """`lines` has a line for each step. `filled_px` is the level that some were read as."""
    inside, scene = (cv2.transform(lines[:, i].astype(np.float32), _TO_YUV) for i in (0, 1))
    colour, bleed = _fit_fill(inside, scene, filled_px)
    own = inside - bleed * scene
    to_fill = _distance(own - colour)
    to_trail = _distance(own - (1 - bleed) * (_TO_YUV @ TRAIL_BGR))
    to_track = _distance(own - (1 - bleed) / 2 * scene)  # which shows half of the scene's light
    to_fill, to_empty = (
        np.minimum(to_fill, UNLIKE),
        np.minimum(np.minimum(to_trail, to_track), UNLIKE),
    )
    to_bar = np.minimum(to_empty, to_fill)
    blue, green, red = cv2.split(np.ascontiguousarray(lines[:, 0]))
    return Looks(
        fill=((to_empty - to_fill) / SURE - ODD_COLUMN * (to_fill == UNLIKE)).clip(-1, 1),
        trail=(to_trail < UNLIKE_TRAIL)
        & (to_trail < to_track)
        & ((to_trail < to_fill) | (to_fill == UNLIKE)),
        drawn=((np.minimum(_distance(inside - scene), UNLIKE) - to_bar) / SURE).clip(-1, 1),
        white=cv2.min(cv2.min(blue, green), red).astype(np.float32),
    )


def _fit_fill(
    inside: np.ndarray, scene: np.ndarray, filled_px: dict[int, float]
) -> tuple[np.ndarray, np.ndarray]:
    """The `colour` and `bleed` with which a fill is `colour + bleed * scene`."""
    known = np.zeros(inside.shape[:2], bool)
    for step, level_px in filled_px.items():
        known[step, BEFORE + 2 * ORNAMENT : BEFORE + round(level_px / COLUMN_PX) - 2 * PALE : 4] = 1
    bleed = USUAL_BLEED
    if not known.any():  # It is empty throughout, so nothing is like a fill.
        return np.array([-255, 0, 0], np.float32), bleed
    inside, scene = inside[known], scene[known]
    for _ in range(2):  # least squares, without the worst fifth
        own = inside - bleed * scene
        errors = np.linalg.norm(own - np.median(own, axis=0), axis=1)
        y, x = (values[errors <= np.quantile(errors, 0.8)] for values in (inside, scene))
        x = x - x.mean(axis=0)
        bleed = (((x * y).mean(axis=0) + 4 * USUAL_BLEED) / (x.var(axis=0) + 4)).clip(0, 0.7)
    return np.median(inside - bleed * scene, axis=0), bleed


def _distance(difference: np.ndarray) -> np.ndarray:
    return cv2.sqrt(cv2.transform(difference * difference, np.ones((1, 3), np.float32)))
