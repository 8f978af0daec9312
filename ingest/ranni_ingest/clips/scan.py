"""One pass over a video: read the HUD at every step, and put what may be a fight on the reel."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ranni_ingest.clips.attempts import BANNER_S, BANNERS, MAX_GAP_S, READING, SAME, steps_in
from ranni_ingest.clips.frames import Steps, decode_steps
from ranni_ingest.clips.hud import Hud, find_hud
from ranni_ingest.clips.layout import Layout
from ranni_ingest.clips.names import name_plate
from ranni_ingest.clips.picture import Picture
from ranni_ingest.clips.reel import recording

LOADING_BRIGHTNESS = 14
PLATE_EVERY_S = 0.7  # less than the shortest attempt


class Scan(NamedTuple):
    readings: np.ndarray
    plates: dict[int, bytes]  # of the boss's name, by step
    keyframe_steps: list[int]


def scan_video(
    path: Path,
    steps: Steps,
    step_hz: float,
    layout: Layout,
    reel_path: Path,
    threads: int,
    report: Callable[[float], None],
) -> Scan:
    readings, plates = np.zeros(len(steps.pts), READING), {}
    banner_steps, gap_steps = steps_in(BANNER_S, step_hz), steps_in(MAX_GAP_S, step_hz)
    viewport, size, film_until, next_plate, boss_before = None, None, -1, 0, None
    with recording(reel_path, step_hz) as reel:
        for step, frame in enumerate(decode_steps(path, steps.pts, threads)):
            report(step / len(readings))
            picture = Picture.of_frame(frame)
            hud = find_hud(
                picture, layout, viewport if size == (frame.width, frame.height) else None
            )
            viewport, size, boss = hud.viewport, (frame.width, frame.height), hud.boss_hp_frac
            picture = picture.within(viewport)
            readings[step] = _reading(hud, picture)
            if boss is not None:
                film_until = step + gap_steps
                if step >= next_plate:
                    plates[step] = name_plate(picture, layout, hud.bosses[0].top)
                    next_plate = step + int(PLATE_EVERY_S * step_hz)
            if step <= film_until:  # A keyframe goes wherever an attempt may begin.
                begins = boss is not None and (boss_before is None or boss > boss_before + SAME)
                reel.add(step, picture, frame, begins)
            banners = readings["banner"][max(step + 1 - banner_steps, 0) : step + 1]
            if hud.banner != "none" and (banners == banners[-1]).all():
                film_until = -1
            boss_before = boss
    return Scan(readings, plates, reel.keyframe_steps)


def _reading(hud: Hud, picture: Picture) -> tuple:
    bars = (hud.hp, hud.fp, hud.stamina)
    return (
        np.nan if hud.boss_hp_frac is None else hud.boss_hp_frac,
        len(hud.bosses),
        *((bar.filled_px, bar.length_px) if bar else (np.nan, np.nan) for bar in bars),
        BANNERS.index(hud.banner),
        not hud.evidence and picture.brightness() < LOADING_BRIGHTNESS,
    )
