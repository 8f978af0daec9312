"""Both facings, as atan2(Y, X) of the way faced.

Where the game's own angles have their zero, and which way they turn, is measured each time.
"""

import itertools

import numpy as np

from ranni_ingest.senses.evidence import (
    FORWARD_RUN,
    SIDEWAYS_RUNS,
    Reads,
    Sensed,
    direction_to_boss,
    hero_does,
)

MIN_TURNS, MIN_TURN_RAD = 15, 0.01
MIN_TOWARDS_SHARE, MIN_COSINE = 0.75, 0.3
MIN_LEAD = 0.25  # in the sum of those two, over any other convention
_CONVENTIONS = list(itertools.product((1, -1), (0, np.pi / 2, np.pi, -np.pi / 2)))


def hero_heading(read: Reads) -> Sensed:
    """The hero turns to the boss while locked on, and otherwise the way of a forward run."""
    x, y = (np.diff(read[f"HeroGlobalPos{axis}"], prepend=np.nan) for axis in "XY")
    travel = np.where(hero_does(read, FORWARD_RUN) & (np.hypot(x, y) > 0), np.arctan2(y, x), np.nan)
    to_boss, running = direction_to_boss(read), hero_does(read, FORWARD_RUN, *SIDEWAYS_RUNS)
    tries = [
        _matched(read["HeroAngle"], expected, "hero_angle", what)
        for expected, what in (
            (to_boss, "the boss"),
            (np.where(running, to_boss, np.nan), "the boss, while running"),
            (travel, "the way it runs"),
        )
    ]
    return next((x for x in tries if x.columns), tries[0])


def boss_heading(read: Reads) -> Sensed:
    """When the boss turns, it turns to the hero."""
    return _matched(read["NpcYaw"], direction_to_boss(read) + np.pi, "boss_angle", "the hero")


def _matched(angle: np.ndarray, expected: np.ndarray, column: str, what: str) -> Sensed:
    """Find the one convention under which the angle turns towards `expected`, and is near it."""
    angle = np.where(np.abs(angle) <= 2 * np.pi + 1e-3, angle, np.nan)
    rows = np.flatnonzero(~np.isnan(angle))
    turns = (np.abs(np.diff(angle[rows])) > MIN_TURN_RAD) & ~np.isnan(expected[rows[1:]])
    if turns.sum() < MIN_TURNS:
        return Sensed({}, f"turned in only {turns.sum()} reads")
    before, after = rows[:-1][turns], rows[1:][turns]
    headings = np.array([sign * angle + zero for sign, zero in _CONVENTIONS])
    was, now = (np.cos(headings[:, x] - expected[after]) for x in (before, after))
    towards, cosine = (now > was).mean(axis=1), now.mean(axis=1)
    second, best = np.argsort(score := towards + cosine)[-2:]
    evidence = f"{towards[best]:.0%} of {turns.sum()} turns are towards {what}"
    if towards[best] < MIN_TOWARDS_SHARE or cosine[best] < MIN_COSINE:
        return Sensed({}, f"at best, {evidence}")
    if score[best] - score[second] < MIN_LEAD:
        return Sensed({}, "the turns fit two conventions")
    sign, zero = _CONVENTIONS[best]
    evidence += f", with heading = {sign:+d} x angle {np.degrees(zero):+.0f} degrees"
    return Sensed({column: np.angle(np.exp(1j * headings[best]))}, evidence, (sign, zero))
