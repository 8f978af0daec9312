"""Splitting a video's HUD readings into fight attempts. Nothing here reads pixels."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ranni_datasets.util.spans import true_spans

BANNERS = ("none", "died", "felled")
READING = np.dtype(
    [
        ("boss", "f4"),  # share of full HP; NaN when hidden
        ("boss_bars", "u1"),
        *((bar, "f4", 2) for bar in ("hp", "fp", "stamina")),  # filled_px, length_px
        ("banner", "u1"),  # its place in BANNERS
        ("dark", "?"),  # as a loading screen is
    ]
)

BANNER_S = 0.3  # Anything shorter is a misreading.
MIN_ATTEMPT_S = 0.75  # with the boss's bar in view
MAX_GAP_S = 180  # The longest cutscenes between phases take about two minutes.
MAX_DIP_S = 1.5  # An overlay may make a bar read low for this long.
CUTSCENE_S, AWAY_S, WALK_S = 1.0, 2.0, 5.0  # the least time that counts as each
BANNER_DELAY_S, VICTORY_DELAY_S = 8, 20  # from the bar vanishing to the banner; longer after a kill
MAX_BOSS_HEAL = 0.08  # Malenia's hits heal her by less.
SAME, SPENT, FULL = 0.02, 0.05, 0.99  # fractions of a bar: no change, nearly empty, and full


class Attempt(NamedTuple):
    start: int
    stop: int  # just past its last step with the boss's bar
    outcome: str
    by_banner: bool


def steps_in(seconds: float, step_hz: float) -> int:
    return max(math.ceil(seconds * step_hz), 1)


def without_spikes(values: np.ndarray, step_hz: float) -> np.ndarray:
    """A running median, which leaves every real step of a bar where it is."""
    return ndimage.median_filter(values, 2 * round(0.2 * step_hz) + 1, mode="nearest")


def without_dips(values: np.ndarray, seconds: float, step_hz: float) -> np.ndarray:
    size = steps_in(seconds, step_hz) | 1
    return ndimage.grey_closing(np.pad(values, size, "edge"), size)[size:-size]


def find_attempts(readings: np.ndarray, step_hz: float) -> list[Attempt]:
    """`readings` has the type READING, with a row for each step."""
    video = _Video(readings, step_hz)
    spans = list(video.spans())
    limits = [span[0] for span in spans[1:]] + [len(readings)] * bool(spans)
    return [
        Attempt(int(seen[0]), int(seen[-1]) + 1, *video.outcome(seen, int(limit)))
        for seen, limit in zip(spans, limits, strict=True)
    ]


class _Video:
    def __init__(self, readings: np.ndarray, step_hz: float) -> None:
        self.readings, self.step_hz = readings, step_hz
        self.banner = np.zeros(len(readings), np.uint8)
        for kind in (1, 2):
            for start, stop in true_spans(readings["banner"] == kind):
                self.banner[start:stop] = kind * (stop - start >= steps_in(BANNER_S, step_hz))
        self.hero = readings["hp"][:, 0] / readings["hp"][:, 1]
        known = ~np.isnan(self.hero)
        self.hero[known] = without_spikes(self.hero[known], step_hz)
        self.boss = readings["boss"].copy()

    def spans(self) -> Iterator[np.ndarray]:
        """For each attempt, its steps with the boss's bar."""
        shown = ~np.isnan(self.boss) & (self.banner == 0)
        window = np.ones(2 * steps_in(0.5, self.step_hz) + 1)
        company = ndimage.convolve1d(shown.astype(float), window, mode="constant")
        seen = np.flatnonzero(shown & (company > 0.25 * len(window)))
        banners = np.cumsum(self.banner > 0)[seen]
        apart = (np.diff(banners) > 0) | (np.diff(seen) > steps_in(MAX_GAP_S, self.step_hz))
        for shown_steps in np.split(seen, np.flatnonzero(apart) + 1) if len(seen) else ():
            self.boss[shown_steps] = without_spikes(self.boss[shown_steps], self.step_hz)
            for span in np.split(shown_steps, self._cuts(shown_steps)):
                # The bar can outlast a banner, and an attempt does not begin with someone dead.
                begun = np.logical_or.accumulate((self.hero[span] != 0) & (self.boss[span] > 0))
                if begun.sum() >= MIN_ATTEMPT_S * self.step_hz:
                    yield span[begun]

    def outcome(self, seen: np.ndarray, limit: int) -> tuple[str, bool]:
        """The outcome, and whether a banner gave it. With no banner, an empty bar decides."""
        last = seen[-1]
        spent = self.boss[last] < 2 * SPENT
        delay_s = VICTORY_DELAY_S if spent else BANNER_DELAY_S
        after = slice(last + 1, min(limit, last + 1 + steps_in(delay_s, self.step_hz)))
        if self.banner[after].any():
            between = slice(last + 1, last + 1 + int((self.banner[after] > 0).argmax()))
            felled = BANNERS[self.banner[between.stop]] == "felled"
            # Banners also follow deaths and discoveries that have nothing to do with this boss.
            elsewhere = (self.hero[between] > 0) | self.readings["dark"][between]
            if (felled and spent) or elsewhere.sum() < AWAY_S * self.step_hz:
                return "won" if felled else "died", True
        hero = self.hero[seen][~np.isnan(self.hero[seen])]
        if len(hero) > 1 and (hero[-2:] == 0).all():
            return "died", False
        return "won" if (self.boss[seen[-2:]] == 0).all() else "unknown", False

    def _cuts(self, seen: np.ndarray) -> list[int]:
        level = without_dips(self.boss[seen], MAX_DIP_S, self.step_hz)
        hero = self.hero[seen]
        last_known = np.maximum.accumulate(np.where(np.isnan(hero), 0, np.arange(len(seen))))
        hero = hero[last_known]
        notable = (np.diff(level) > SAME) | (np.diff(seen) > 1) | (np.diff(hero) > 0.5)
        return [
            i + 1
            for i in np.flatnonzero(notable).tolist()
            if self._starts_anew(seen[i], seen[i + 1], level[i : i + 2], hero[i : i + 2])
        ]

    def _starts_anew(self, last: int, next: int, boss: np.ndarray, hero: np.ndarray) -> bool:
        """Whether two sightings of the bar belong to different attempts.

        `boss` and `hero` hold the share of HP at each.
        """
        gap = slice(last + 1, next)
        walked_s = float((self.hero[gap] > 0).sum()) / self.step_hz
        dark_s = float(self.readings["dark"][gap].sum()) / self.step_hz
        scene_s = (next - last - 1) / self.step_hz - walked_s - dark_s
        rise, full = boss[1] - boss[0], boss[1] >= FULL
        if hero[0] == 0 and hero[1] > 0.5 and (full or rise > SAME):
            return True
        if rise > MAX_BOSS_HEAL or (rise > SAME and full and hero[1] >= FULL):
            if self.readings["boss_bars"][last] != self.readings["boss_bars"][next] and not full:
                return False  # One of two bosses has come or gone.
            cutscene = scene_s >= max(CUTSCENE_S, dark_s) and walked_s < WALK_S
            wounds_stay = hero[0] < FULL and abs(hero[1] - hero[0]) < SAME
            return not (cutscene and (self.boss[last] < SPENT or wounds_stay))  # a new phase
        if full:
            return walked_s + dark_s >= AWAY_S and (dark_s > 0 or walked_s >= WALK_S)
        return walked_s >= WALK_S and abs(rise) > SPENT
