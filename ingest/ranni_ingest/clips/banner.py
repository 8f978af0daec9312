"""Telling a death or victory banner by its colour and shape, in any language."""

import cv2
import numpy as np

from ranni_ingest.clips.layout import Layout
from ranni_ingest.clips.picture import Picture

SHRINK = 3  # to 360p, so that every resolution looks alike
MIN_STROKE_CONTRAST = 11
MAX_WORD_GAP_PX = 75
MIN_STROKES = 5
_WIDER_THAN_A_STROKE = np.ones((1, 9), np.uint8)


def read_banner(picture: Picture, layout: Layout) -> str:
    """`died`, `felled` or `none`."""
    bgr = picture.cut(layout.banner_box, (SHRINK, SHRINK))
    hsv = cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV)
    red = np.ascontiguousarray(bgr[..., 2])  # the strongest channel of both colours
    thin = cv2.morphologyEx(red, cv2.MORPH_TOPHAT, _WIDER_THAN_A_STROKE) > MIN_STROKE_CONTRAST
    for name, colour in layout.banners.items():
        if _is_centred_line(colour.mask(hsv) & thin, hsv[..., 2], layout):
            return name
    return "none"


def _is_centred_line(ink: np.ndarray, value: np.ndarray, layout: Layout) -> bool:
    if np.count_nonzero(ink) < layout.banner_min_width_px / SHRINK:
        return False
    top, bottom = (round((row - layout.banner_box[1]) / SHRINK) for row in layout.banner_rows)
    inked = np.flatnonzero(np.count_nonzero(ink[top:bottom], axis=0) >= 3)
    middle = ink.shape[1] / 2
    words = np.split(inked, np.flatnonzero(np.diff(inked) > MAX_WORD_GAP_PX / SHRINK) + 1)
    line = next((x for x in words if len(x) and x[0] < middle < x[-1]), None)
    if line is None:
        return False
    # Scenery of the same colour may touch one end, so only what has a mirror image counts.
    reach = min(middle - line[0], line[-1] - middle)
    span = slice(round(middle - reach), round(middle + reach))
    if 2 * reach * SHRINK < layout.banner_min_width_px:
        return False
    letters, around = ink[top:bottom, span], np.vstack([ink[:top, span], ink[bottom:, span]])
    strokes = np.count_nonzero(letters[:, 1:] > letters[:, :-1], axis=1)
    inside = np.count_nonzero(ink[top:bottom, line[0] : line[-1]])
    return bool(
        np.median(strokes) >= max(MIN_STROKES, 2 * reach * SHRINK / 90)
        and around.mean() < letters.mean() / 4
        and letters.sum() > 0.7 * inside
        and np.percentile(value[top:bottom][~ink[top:bottom]], 80) < layout.banner_band_value
    )
