"""One pass over a video: read the HUD at every step, and encode what may be a fight."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from av import VideoFrame

from ranni_ingest.clips.attempts import BANNER_S, BANNERS, MAX_GAP_S, READING, SAME, steps_in
from ranni_ingest.clips.clip_encoder import recording
from ranni_ingest.clips.frames import Damage, Steps, ahead, decode_steps
from ranni_ingest.clips.hud import SURE, Hud, find_hud, follow_boss, search_hud
from ranni_ingest.clips.layout import Layout
from ranni_ingest.clips.lines import BELOW, cut_strip, starts_red
from ranni_ingest.clips.names import name_plate
from ranni_ingest.clips.picture import Picture
from ranni_ingest.clips.stretch import Stretch

LOADING_BRIGHTNESS = 14
PLATE_EVERY_S = 0.7  # less than the shortest attempt
SURVEY_EVERY_S = 0.4  # In a fight, the whole HUD is sought only this often.
SEARCH_STEPS = 9  # While no HUD is in view, a window is sought once in so many steps,
RESEARCH_STEPS = 45  # or this seldom once it has been found.
STRETCH_GAP_S = 3  # without the boss's bar, which ends a stretch
MAX_STRETCH_STEPS = 1200  # bounds the memory


class Scan(NamedTuple):
    readings: np.ndarray
    plates: dict[int, bytes]  # of the boss's name, by step
    keyframe_steps: list[int]
    damage: Damage


def scan_video(
    path: Path,
    steps: Steps,
    step_hz: float,
    layout: Layout,
    scratch_video: Path,
    threads: int,
    report: Callable[[float], None],
) -> Scan:
    readings, plates = np.zeros(len(steps.pts), READING), {}
    banner_steps, gap_steps = steps_in(BANNER_S, step_hz), steps_in(MAX_GAP_S, step_hz)
    film_until, next_plate, stretches = -1, 0, _Stretches(readings, layout, step_hz)
    frames = ahead(decode_steps(path, steps, damage := Damage(), threads))
    with closing(frames), recording(scratch_video, step_hz) as encoder:
        for step, (frame, picture, hud) in enumerate(_huds(frames, layout, step_hz)):
            report(step / len(readings))
            readings[step] = _reading(hud, picture)
            if stretches.add(step, picture, hud):
                film_until = step + gap_steps
            if hud.bosses and step >= next_plate:
                plates[step] = name_plate(picture, layout, hud.bosses[0].top)
                next_plate = step + int(PLATE_EVERY_S * step_hz)
            if step <= film_until:  # A keyframe goes wherever an attempt may begin.
                before, now = readings["boss"][[step - 1, step]]
                encoder.add(step, picture, frame, bool(hud.bosses) and not now <= before + SAME)
            banners = readings["banner"][max(step + 1 - banner_steps, 0) : step + 1]
            if hud.banner != "none" and len(banners) == banner_steps and np.ptp(banners) == 0:
                film_until = -1
    stretches.finish()
    for bar in ("boss", "hp", "fp", "stamina"):
        readings[bar][damage.lost] = np.nan
    return Scan(readings, plates, encoder.keyframe_steps, damage)


class _Stretches:
    """Gathers the steps around a boss's bar, and revises their readings once it has gone."""

    def __init__(self, readings: np.ndarray, layout: Layout, step_hz: float) -> None:
        self._readings, self._layout, self._step_hz = readings, layout, step_hz
        self._open: Stretch | None = None

    def add(self, step: int, picture: Picture, hud: Hud) -> bool:
        """Whether this step may show a boss's bar."""
        if self._open:
            gone_s = (self._open.steps - self._open.shown_steps) / self._step_hz
            if gone_s > STRETCH_GAP_S or self._open.steps == MAX_STRETCH_STEPS:
                self.finish()
        boss = self._layout.boss
        if not self._open and (
            hud.bosses or starts_red(cut_strip(picture, boss, boss.top, BELOW + 1))
        ):
            self._open = Stretch(step, self._layout, self._step_hz)
        if self._open:
            self._open.add(picture, hud)
        return bool(self._open and self._open.shown_steps == self._open.steps)

    def finish(self) -> None:
        if self._open:
            self._open.revise(self._readings)
        self._open = None


def _huds(
    frames: Iterator[VideoFrame], layout: Layout, step_hz: float
) -> Iterator[tuple[VideoFrame, Picture, Hud]]:
    hud = surveyed = None
    step, sure_at, survey_steps = 0, None, steps_in(SURVEY_EVERY_S, step_hz)
    while batch := [(x, Picture.of_frame(x)) for x in islice(frames, SEARCH_STEPS)]:
        # The batch's last frame is searched, so that none is read before the window is known.
        if sure_at is None or (step - sure_at) % RESEARCH_STEPS in range(
            SEARCH_STEPS, 2 * SEARCH_STEPS
        ):
            found = search_hud(batch[-1][1], layout, surveyed)
            if found.evidence > 1:
                hud, surveyed = None, found
        for frame, picture in batch:
            hud = follow_boss(picture, layout, hud) if hud and step % survey_steps else None
            if hud is None:
                hud = surveyed = find_hud(picture, layout, surveyed)
                sure_at = step if hud.evidence >= SURE else sure_at
            yield frame, picture.within(hud.viewport), hud
            step += 1


def _reading(hud: Hud, picture: Picture) -> tuple:
    bars = (hud.hp, hud.fp, hud.stamina)
    return (
        np.nan if hud.boss_hp_frac is None else hud.boss_hp_frac,
        len(hud.bosses),
        *((bar.filled_px, bar.length_px) if bar else (np.nan,) * 2 for bar in bars),
        BANNERS.index(hud.banner),
        not hud.evidence and picture.brightness() < LOADING_BRIGHTNESS,
    )
