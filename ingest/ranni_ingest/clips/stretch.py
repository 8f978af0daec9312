"""Reading a stretch of a fight as a whole: its bars' places and lengths, and then their levels."""

import statistics
from collections import defaultdict, deque
from itertools import pairwise

import numpy as np
from scipy import ndimage

from ranni_datasets.util.spans import true_spans
from ranni_ingest.clips.attempts import steps_in
from ranni_ingest.clips.bars import FULL_BOSS_PX, Bar
from ranni_ingest.clips.belief import SAME_PX, believed_levels
from ranni_ingest.clips.hud import Hud
from ranni_ingest.clips.layout import Layout
from ranni_ingest.clips.levels import SHORT, Evidence, Motion, likeliest_path, weigh
from ranni_ingest.clips.lines import (
    ABOVE,
    AFTER,
    BEFORE,
    BELOW,
    COLUMN_PX,
    INSIDE,
    Looks,
    cut_strip,
    line_of,
    look,
    starts_red,
)
from ranni_ingest.clips.picture import Picture

BOSS = Motion(trailed_fall_s=0.16, bare_fall_s=0.25, jump_s=0.4)
HERO_BARS = {
    "hp": BOSS._replace(refill_s=0.22, refill_px_per_s=900),
    "fp": BOSS._replace(refill_s=0.22, refill_px_per_s=900),
    "stamina": Motion(0.02, 0.06, 0.2, refill_s=0.03, refill_px_per_s=300),
}
MAX_UNSIGHTED_S = 1  # A boss's bar is read this far between signs of it.
PLACING_SIGHTINGS = 45  # A bar lies at the median height of its latest sightings.


class Stretch:
    """Keeps a line of pixels along each bar at each step, and what single frames were read as."""

    def __init__(self, first_step: int, layout: Layout, step_hz: float) -> None:
        self.first_step, self.steps = first_step, 0
        self.shown_steps = 0  # up to the last with any sign of a boss's bar
        self._signs: set[int] = set()  # the steps with one
        self._layout, self._step_hz = layout, step_hz
        self._lines: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
        self._sightings: dict[str, dict[int, Bar]] = defaultdict(dict)
        self._tops: dict[str, deque[int]] = defaultdict(lambda: deque(maxlen=PLACING_SIGHTINGS))

    def add(self, picture: Picture, hud: Hud) -> None:
        layout = self._layout
        seen = {"hp": hud.hp, "fp": hud.fp, "stamina": hud.stamina}
        for bar in hud.bosses:
            seen["boss" if bar.top >= layout.boss.top - layout.drift_px else "second"] = bar
        for name, bar in seen.items():
            if bar:
                self._sightings[name][self.steps] = bar
                self._tops[name].append(bar.top)
        for name in ("boss", "second") if "second" in self._tops else ("boss",):
            strip = cut_strip(picture, layout.boss, self._top(name), BELOW + 2)
            self._lines[name][self.steps] = line_of(strip, INSIDE, (BELOW, BELOW + 1))
            if hud.bosses or starts_red(strip):
                self.shown_steps = self.steps + 1
                self._signs.add(self.steps)
        fp, stamina = ((bar.top - layout.hp.top) // 2 for bar in (layout.fp, layout.stamina))
        strip, below = (
            cut_strip(picture, layout.hp, self._top("hp"), stamina + BELOW),
            stamina + BELOW - 1,
        )
        self._lines["hp"][self.steps] = line_of(strip, INSIDE, (ABOVE, ABOVE + 1))
        self._lines["fp"][self.steps] = line_of(strip, INSIDE + fp, (ABOVE, below))
        self._lines["stamina"][self.steps] = line_of(strip, INSIDE + stamina, (below, below))
        self.steps += 1

    def revise(self, readings: np.ndarray) -> None:
        """Replace what the single frames were read as."""
        if not (self._sightings["boss"] or self._sightings["second"]):
            return
        rows = readings[self.first_step :][: self.shown_steps]
        self._revise_boss(rows)
        for name, motion in HERO_BARS.items():
            sightings, rows[name] = _within(self._sightings[name], 0, len(rows)), np.nan
            # A bar that a few frames took for empty, and none saw filled, has lost its colour.
            common = len(sightings) > len(self._sightings["hp"]) / 2
            if sightings and (common or any(bar.filled_px for bar in sightings.values())):
                looks = self._look(name, len(rows))
                for start, stop in pairwise(_resizings(looks, sightings)):
                    part = Looks(*(values[start:stop] for values in looks))
                    rows[name][start:stop] = _hero_bar(
                        part, _within(sightings, start, stop), motion, self._step_hz
                    )

    def _top(self, name: str) -> float:
        return statistics.median(self._tops.get(name) or [getattr(self._layout, name).top])

    def _look(self, name: str, steps: int) -> Looks:
        kept, sightings = self._lines[name], _within(self._sightings[name], 0, steps)
        blank = np.zeros_like(next(iter(kept.values())))
        lines = np.stack([kept.get(step, blank) for step in range(steps)])
        return look(lines, {step: bar.filled_px for step, bar in sightings.items()})

    def _revise_boss(self, rows: np.ndarray) -> None:
        bar, total, count = self._layout.boss, np.zeros(len(rows)), np.zeros(len(rows))
        length_px = bar.end - bar.start
        names = [name for name in ("boss", "second") if self._sightings[name]]
        for name in names:
            up = np.isin(np.arange(len(rows)), list(self._sightings[name]))
            if len(names) > 1:  # One of two may come or go, but not for a moment.
                up = ndimage.median_filter(up, steps_in(1, self._step_hz) | 1, mode="nearest")
                up = ndimage.maximum_filter1d(up, steps_in(1, self._step_hz) | 1)
            else:
                up[:] = True
            if up.any():
                looks, sightings = self._look(name, len(rows)), self._sightings[name]
                level_px = _levels(looks, length_px, sightings, BOSS, self._step_hz)
                share = np.where(level_px > length_px - FULL_BOSS_PX - 2, 1, level_px / length_px)
                total, count = total + np.where(up, share, 0), count + up
        for start, stop in true_spans(~np.isin(np.arange(len(rows)), list(self._signs))):
            count[start:stop] *= stop - start <= MAX_UNSIGHTED_S * self._step_hz
        rows["boss"], rows["boss_bars"] = total / np.where(count, count, np.nan), count


def _within(sightings: dict[int, Bar], start: int, stop: int) -> dict[int, Bar]:
    return {step - start: bar for step, bar in sightings.items() if start <= step < stop}


def _hero_bar(
    looks: Looks, sightings: dict[int, Bar], motion: Motion, step_hz: float
) -> np.ndarray:
    """The level and the length at each step. If the bar is ever full, its tick is its length."""
    length_px = _length(looks.drawn, [bar.length_px for bar in sightings.values()])
    level_px = _levels(looks, length_px, sightings, motion, step_hz)
    full_px = level_px[level_px > length_px - SAME_PX]
    length_px = np.median(full_px) if len(full_px) > 2 else length_px
    return np.column_stack([level_px, np.full(len(level_px), length_px)])


def _length(drawn: np.ndarray, read_px: list[float]) -> float:
    """Where a bar stops dimming the scene. In a dark scene, readings of its rim decide."""
    along_px = np.arange(drawn.shape[1] - BEFORE - AFTER) * COLUMN_PX
    rimmed = (along_px < np.array(read_px)[:, None]).mean(axis=0) if read_px else 0.5
    signs = drawn[:, BEFORE:-AFTER].mean(axis=0) + 0.6 * (rimmed - 0.55)
    return float(along_px[SHORT + np.cumsum(signs[SHORT:]).argmax()])


def _resizings(looks: Looks, sightings: dict[int, Bar]) -> list[int]:
    """The first step, those at which a bar takes another length, and the end."""
    steps, read_px = np.array(list(sightings)), np.array([x.length_px for x in sightings.values()])
    runs = np.split(np.arange(len(steps)), np.flatnonzero(abs(np.diff(read_px)) > SAME_PX) + 1)
    sure = [
        run
        for run in runs
        if len(run) > 1 and abs(_length(looks.drawn[steps[run]], []) - read_px[run[0]]) < SAME_PX
    ]
    starts = []
    for before, after in pairwise(sure):
        if abs(read_px[after[0]] - read_px[before[-1]]) > 3 * SAME_PX:
            between = looks.drawn[steps[before[-1]] : steps[after[0]] + 1]
            starts.append(
                steps[before[-1]] + 1 + abs(np.diff(between, axis=0)).sum(axis=1).argmax()
            )
    return [0, *starts, len(looks.drawn)]


def _levels(
    looks: Looks, length_px: float, sightings: dict[int, Bar], motion: Motion, step_hz: float
) -> np.ndarray:
    """The level at each step, or NaN."""
    width = BEFORE + round(length_px / COLUMN_PX) + 4 + AFTER
    evidence = weigh(Looks(*(values[:, :width] for values in looks)), step_hz)
    path = likeliest_path(evidence, motion, step_hz)
    on_path = Evidence(*(values[np.arange(len(path)), path] for values in evidence))
    read_px = np.array(
        [sightings[x].filled_px if x in sightings else np.nan for x in range(len(path))]
    )
    return believed_levels(path, on_path, read_px, step_hz)
