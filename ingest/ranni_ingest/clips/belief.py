"""Which parts of a bar's likeliest path were really seen. The rest are unknown."""

from itertools import pairwise

import numpy as np

from ranni_datasets.util.spans import true_spans
from ranni_ingest.clips.attempts import steps_in
from ranni_ingest.clips.levels import CLEAR_TICK, FRESH_S, SHORT, Evidence
from ranni_ingest.clips.lines import COLUMN_PX

SAME_PX = 9  # Blur and the scene behind can move a tick by less than this.
EMPTY_PX = 3  # The ornament looks like a tick up to here.
STILL_FILLED, EMPTIED = 0.3, -0.6  # of the evidence beyond a level
MIN_EDGE = 0.4  # between the evidence before a level and beyond it
CLEAR_SHARE = 0.3  # of the steps at a level
BLINK_S = 0.8  # A level that is the same before and after so short a doubt has not changed.


def believed_levels(
    path: np.ndarray, seen: Evidence, read_px: np.ndarray, step_hz: float
) -> np.ndarray:
    """The path in pixels, or NaN.

    `seen` is the evidence along the path, and `read_px` what single frames were read as, if at all.
    """
    level_px = np.where(path * COLUMN_PX > EMPTY_PX, path * COLUMN_PX, 0.0)
    ticked = seen.peak > CLEAR_TICK
    filled = (seen.filled > -0.1) & (seen.filled - seen.beyond > MIN_EDGE)
    emptied = seen.beyond < EMPTIED
    shown = np.where(
        path < SHORT,
        (seen.beyond < STILL_FILLED) & (ticked | emptied | (level_px == 0)),
        filled | ticked,
    )
    shown |= abs(read_px - level_px) < SAME_PX
    shown &= ~_unfounded(level_px, seen, shown, read_px, step_hz)
    for start, stop in true_spans(~shown):
        if start > 0 and stop < len(path) and stop - start <= BLINK_S * step_hz:
            shown[start:stop] = np.ptp(path[start - 1 : stop + 1]) == 0
    return np.where(shown, level_px, np.nan)


def _unfounded(
    level_px: np.ndarray, seen: Evidence, shown: np.ndarray, read_px: np.ndarray, step_hz: float
) -> np.ndarray:
    """The steps whose level may be the edge of something that covers the bar.

    A new level needs a trail, a tick, or an empty track after it; for a rise, single frames
    that agree will do. One that the bar then leaps up
    from needs a tick. The steps of a heal stand or fall with the level that it reaches.
    """
    unfounded, last_px, since = np.zeros(len(level_px), bool), np.nan, 0
    rising = np.diff(level_px, prepend=level_px[0], append=[0, 0]) > 0
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(level_px)) + 1, len(level_px)]):
        if rising[start] and rising[start + 1]:
            continue
        run, change_px = slice(start, stop), level_px[start] - last_px
        trailed = change_px < 0 and seen.trail[run][: steps_in(FRESH_S, step_hz)].any()
        ticked = seen.peak[run] > CLEAR_TICK
        if level_px[start] < SHORT * COLUMN_PX:  # The scene can look like this, but for the rim.
            clear = (read_px[run] < SHORT * COLUMN_PX + SAME_PX).any()
        elif rising[stop] and not rising[stop + 1]:
            clear = ticked.mean() > CLEAR_SHARE
        else:
            ends = ticked | (seen.beyond[run] < EMPTIED) | np.isnan(last_px)
            clear = (shown[run] & ends).mean() > CLEAR_SHARE
        reread = change_px > 0 and (abs(read_px[run] - level_px[start]) < SAME_PX).sum() > 1
        if clear or trailed or reread or abs(change_px) < SAME_PX:
            last_px = level_px[start]
        else:
            unfounded[since:stop] = True
        since = stop
    return unfounded
