"""Whether two episodes show the same play, judged by what happened in them.

Hashes of a few consecutive changes, called anchors, propose where one episode lies in another.
A row-by-row comparison of the columns that both have then decides.
"""

from typing import NamedTuple

import numpy as np

from ranni_datasets.util.spans import true_spans

SIGNALS = (
    "boss_anim_id",
    "hero_anim_id",
    "hero_hp",
    "boss_hp",
    "damage_taken",
    "dodge",
    "dist_to_boss",
    "hero_hp_frac",
    "boss_hp_frac",
    "hero_stamina_frac",
)
BOSS_ANIM, HERO_ANIM, HERO_HP, BOSS_HP, DAMAGE, DODGE, DISTANCE, *BARS = range(len(SIGNALS))

# Which signals an anchor covers, and how many of their changes. A copy may lack any of them.
_ANCHORS = (
    ([BOSS_ANIM, HERO_ANIM, DISTANCE], 6),
    ([BOSS_ANIM, HERO_ANIM, DODGE], 7),
    ([BOSS_ANIM, DODGE], 9),
    ([BOSS_ANIM], 6),
    ([HERO_ANIM], 10),
    ([HERO_HP], 8),
    ([DODGE], 16),
    *(([bar], 5) for bar in BARS),
)
_ANCHOR_SCALES = np.array([1, 1, 1, 1, 1, 1, 10, 100, 100, 100], np.float32)[:, None]
_MULTIPLIERS = np.uint64(0x9E3779B97F4A7C15) ** np.arange(1, 18, dtype=np.uint64)
_ROUNDINGS = (1, 0.5, 0.25, 0.1, 0.05, 0.01)
FINE_DISTANCE = 0.1
MIN_CHANGES_INSIDE = 10  # to tell that all of one episode lies in the other
MIN_CHANGES_SHARED = 32  # to tell that they overlap in part; different fights may start alike

Signals = np.ndarray  # float32 [signal, row], with NaN for unknown


class Anchors(NamedTuple):
    hashes: np.ndarray
    rows: np.ndarray  # where each begins

    def sample(self) -> Anchors:
        """The anchors to index: one in eight by hash, as a copy would pick, and every eighth."""
        kept = (self.hashes >> np.uint64(61) == 0) | (np.arange(len(self.rows)) % 8 == 0)
        return Anchors(self.hashes[kept], self.rows[kept])


def anchors_of(signals: Signals) -> Anchors:
    known = _known(signals)
    known[DISTANCE] &= rounding(signals[DISTANCE]) <= FINE_DISTANCE
    known[BARS] &= ~known[HERO_ANIM]  # The bars are for videos, which show little else.
    codes = np.rint(np.fmax(signals * _ANCHOR_SCALES, -1).clip(max=2**31)).astype(np.int64)
    hashes, rows = [np.empty(0, np.uint64)], [np.empty(0, np.int64)]
    for number, (chosen, changes) in enumerate(_ANCHORS):
        if not known[chosen].all():
            continue
        values = _MULTIPLIERS[: len(chosen)] @ codes[chosen].view(np.uint64)
        starts = np.flatnonzero(values[1:] != values[:-1]) + 1
        if len(starts) > changes:  # Skip the first and last values, which a copy may have trimmed.
            segments = values[starts[:-1]] + np.diff(starts).astype(np.uint64) * _MULTIPLIERS[-1]
            segments = (segments ^ (segments >> np.uint64(29))) + np.uint64(number)
            hashes.append(np.convolve(segments, _MULTIPLIERS[:changes], "valid"))
            rows.append(starts[: len(hashes[-1])])
    return Anchors(np.concatenate(hashes), np.concatenate(rows))


def rounding(values: np.ndarray) -> float:
    """The precision that the values were rounded to, such as 0.1, or 0 if they were not."""
    known = values[~np.isnan(values)]
    return next(
        (x for x in _ROUNDINGS if (np.abs(known - np.rint(known / x) * x) < 1e-4).all()), 0.0
    )


def shared_rows(ours: Signals, theirs: Signals, offset: int) -> np.ndarray:
    """The [start, stop) spans of our rows that match theirs, if our row 0 is their `offset`."""
    first, last = max(-offset, 0), min(ours.shape[1], theirs.shape[1] - offset)
    a, b = ours[:, first:last], theirs[:, first + offset : last + offset]
    compared = _compared(a, b)
    spans = true_spans(_agreeing_rows(a, b, compared))
    inside = spans[:, 1] - spans[:, 0] == min(ours.shape[1], theirs.shape[1])
    # Presses and distance are weak evidence: two fights may share a seed and a walk to the boss.
    evidence = compared.copy()
    evidence[DODGE] &= inside.any()
    evidence[DISTANCE] &= inside.any() and _tolerance(a[DISTANCE], b[DISTANCE]) <= FINE_DISTANCE
    changed = (np.abs(np.diff(a[evidence])) > 0) & (np.abs(np.diff(b[evidence])) > 0)
    so_far = np.append(0, np.cumsum(changed.any(axis=0)))
    changes = so_far[spans[:, 1] - 1] - so_far[spans[:, 0]]
    return spans[changes >= np.where(inside, MIN_CHANGES_INSIDE, MIN_CHANGES_SHARED)] + first


def could_be_same(ours: Signals, theirs: Signals) -> bool:
    """Whether the two agree in everything but presses, which import options can change."""
    if ours.shape != theirs.shape:
        return False
    compared = _compared(ours, theirs)
    compared[DODGE] = False
    return bool(_agreeing_rows(ours, theirs, compared).all())


def _known(signals: Signals) -> np.ndarray:
    return np.asarray(~np.isnan(signals).all(axis=1))


def _compared(a: Signals, b: Signals) -> np.ndarray:
    shared = _known(a + b)
    # Prefer absolute HP: a piece's HP fractions may be relative to its own highest HP.
    shared[BARS] &= ~shared[[HERO_HP, BOSS_HP]].any()
    return shared


def _agreeing_rows(a: Signals, b: Signals, compared: np.ndarray) -> np.ndarray:
    differs = np.zeros(a.shape[1], bool)
    for signal in np.flatnonzero(compared):
        x, y = a[signal], b[signal]
        if signal in (BOSS_ANIM, HERO_ANIM, DODGE):
            allowed = 0
        elif signal in (HERO_HP, BOSS_HP, DAMAGE):
            allowed = 0.99
        else:
            step = _tolerance(x, y)
            allowed = (min(step, 0.1) if signal in BARS else step) + np.abs(x) / 1000  # float16
        differs |= np.abs(x - y) > allowed
    return ~differs


def _tolerance(x: np.ndarray, y: np.ndarray) -> float:
    return max(rounding(x), rounding(y), 0.002)
