"""A bar's level through a stretch of video, as the likeliest path over all its steps.

Each step scores every level by how well a fill, a tick and then no fill fit there. A path gains
those scores and pays for each change, by how the game moves the bar. Levels are in columns.
The weights were tuned on made-up fights and one real one, as `docs/videos.md` tells.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from ranni_ingest.clips.lines import AFTER, BEFORE, COLUMN_PX, ORNAMENT, PALE, Looks

SHORT = ORNAMENT + PALE + 2  # A fill below this level is known only by its tick.
HALF_TICK = 45  # the whiteness at which a tick earns half of its score
CLEAR_TICK = 10  # whiteness above both sides
TICK_STAYS_S = 0.17  # the cost of leaving a level whose tick stays
RISING_COST = 0.15  # for each second of a rise
FRESH_S = 0.4  # how long a trail counts as new


class Motion(NamedTuple):
    """What a change costs, in seconds of perfect evidence."""

    trailed_fall_s: float
    bare_fall_s: float
    jump_s: float  # a rise of any size, as after an editor's cut
    refill_s: float = 0  # a smooth rise, however long
    refill_px_per_s: float = 0  # at most


class Evidence(NamedTuple):
    """Arrays of [step, level]."""

    score: np.ndarray  # from 0 to 1
    filled: np.ndarray  # from -1 to 1: whether the fill's colour comes before this level
    beyond: np.ndarray  # and whether it comes after
    peak: np.ndarray  # how much whiter this column is than both sides, as a tick is
    trail: np.ndarray  # whether a new yellow trail follows


def weigh(looks: Looks, step_hz: float) -> Evidence:
    fill = looks.fill.copy()
    fill[:, : BEFORE + ORNAMENT] = 0
    filled, beyond = _mean(fill, -PALE - 12, -PALE), _mean(fill, 2, 12)
    # Compression can drain the colour from the last few blocks of a fill.
    filled = np.maximum(filled, 0.2 * cv2.blur(filled, (30, 1), anchor=(29, 0)))
    # The nearer the start, the fewer columns there are to show a fill.
    room = ((np.arange(filled.shape[1], dtype=np.float32) - ORNAMENT - PALE) / 12).clip(0, 1)
    rise, fall = (_at(looks.white, 0) - _at(looks.white, shift) for shift in (-PALE, 3))
    ridge = np.maximum(0.3 * rise + 0.7 * fall, 0)
    tick, ends = ridge / (ridge + HALF_TICK), (1 - beyond) / 2
    edge = (_mean(fill, -PALE - 2, -PALE + 2) - _mean(fill, -1, 3)).clip(0) / 2
    total = _at(np.cumsum(fill, axis=1), 0)
    misfit = ((total.max(axis=1, keepdims=True) - total - PALE) / 30).clip(0, 1)  # of the whole bar
    score = 0.25 * ends * room + 0.2 * edge + tick * (0.3 + 0.45 * ends)
    score *= (filled + 1 - 0.4 * room).clip(0, 1) * (1 - 0.75 * misfit)
    # Blur moves the ornament's bright edge a column or two in, where it passes for a sliver's tick.
    score[:, :2] = np.maximum(score[:, :1], score[:, :2].mean(axis=1, keepdims=True))
    score[:, 2] *= 0.85
    yellow = _mean(looks.trail.astype(np.float32), 2, 7)
    earlier = (np.arange(len(yellow)) - max(round(FRESH_S * step_hz), 1)).clip(0)
    trail = yellow - yellow[earlier] > 0.7
    return Evidence(score, filled / np.maximum(room, 0.1), beyond, np.minimum(rise, fall), trail)


def likeliest_path(evidence: Evidence, motion: Motion, step_hz: float) -> np.ndarray:
    """The level at each step, by Viterbi's algorithm."""
    # A hit takes the old tick away, so a level whose tick stays is costly to leave.
    ticked = (2 * evidence.peak / CLEAR_TICK - 0.5).clip(0, 1)
    ticked[:, :ORNAMENT] = 0  # The ornament always stays.
    costs = _Costs(
        leave_s=TICK_STAYS_S * cv2.blur(ticked, (1, math.ceil(step_hz)), anchor=(0, 0)),
        fall_s=np.where(
            evidence.trail, np.float32(motion.trailed_fall_s), np.float32(motion.bare_fall_s)
        ),
        reach=round(motion.refill_px_per_s / step_hz / COLUMN_PX),
    )
    best, rising = _forward(evidence.score / np.float32(step_hz), costs, motion, step_hz)
    return _backward(best, rising, costs, motion)


class _Costs(NamedTuple):
    leave_s: np.ndarray  # [step, level], by a fall or a jump
    fall_s: np.ndarray  # [step, level], to fall there
    reach: int  # columns that a smooth rise can cover in a step


def _forward(
    gain: np.ndarray, costs: _Costs, motion: Motion, step_hz: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each step and level: the best total of any path to it, and of one that is rising."""
    best, rising, reach = gain.copy(), np.full_like(gain, -np.inf), costs.reach
    for step in range(1, len(best)):
        last = best[step - 1]
        gained = gain[step] - last.max()  # Totals stay near 0, and so stay precise.
        fallen = np.maximum.accumulate((last - costs.leave_s[step])[::-1])[::-1]
        arrived = np.maximum(
            np.maximum(last, fallen[0] - motion.jump_s), fallen - costs.fall_s[step]
        )
        if reach:
            ready = np.maximum(rising[step - 1], last - motion.refill_s)[:-1]
            below = ndimage.maximum_filter1d(ready, reach, mode="nearest", origin=(reach - 1) // 2)
            rising[step, 1:] = below + gained[1:] - RISING_COST / step_hz
        best[step] = np.maximum(arrived + gained, rising[step])
    return best, rising


def _backward(best: np.ndarray, rising: np.ndarray, costs: _Costs, motion: Motion) -> np.ndarray:
    path, rises = np.full(len(best), best[-1].argmax()), False
    for step in range(len(best) - 1, 0, -1):
        level, last = path[step], best[step - 1]
        if rises or rising[step, level] == best[step, level]:
            first = max(level - costs.reach, 0)
            ready = np.maximum(rising[step - 1], last - motion.refill_s)
            path[step - 1] = level = first + ready[first:level].argmax()
            rises = rising[step - 1, level] == ready[level]
        else:
            cost_s = costs.leave_s[step].copy()
            cost_s[:level] += motion.jump_s
            cost_s[level:] += costs.fall_s[step, level]
            cost_s[level] = 0
            path[step - 1] = (last - cost_s).argmax()
    return path


def _at(columns: np.ndarray, shift: int) -> np.ndarray:
    """For each level, the column that lies `shift` past it."""
    return columns[:, BEFORE + shift : shift - AFTER]


def _mean(columns: np.ndarray, first: int, stop: int) -> np.ndarray:
    """For each level, the mean of the columns from `first` to `stop` past it."""
    width = stop - first
    return _at(cv2.blur(columns, (width, 1), anchor=(width - 1, 0)), stop - 1)
