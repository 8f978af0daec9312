"""One pass over a video: read the HUD at every step, and encode what may be a fight."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from av import VideoFrame

from ranni_ingest.clips.attempts import BANNER_S, BANNERS, MAX_GAP_S, READING, SAME, steps_in
from ranni_ingest.clips.clip_encoder import recording
from ranni_ingest.clips.frames import Steps, ahead, decode_steps
from ranni_ingest.clips.hud import Hud, find_hud
from ranni_ingest.clips.layout import Layout
from ranni_ingest.clips.names import name_plate
from ranni_ingest.clips.picture import Picture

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
    scratch_video: Path,
    threads: int,
    report: Callable[[float], None],
) -> Scan:
    readings, plates = np.zeros(len(steps.pts), READING), {}
    banner_steps, gap_steps = steps_in(BANNER_S, step_hz), steps_in(MAX_GAP_S, step_hz)
    film_until, next_plate = -1, 0
    frames = ahead(decode_steps(path, steps.pts, threads))
    with closing(frames), recording(scratch_video, step_hz) as encoder:
        for step, (frame, picture, hud) in enumerate(_huds(frames, layout)):
            report(step / len(readings))
            readings[step] = _reading(hud, picture)
            if hud.bosses:
                film_until = step + gap_steps
                if step >= next_plate:
                    plates[step] = name_plate(picture, layout, hud.bosses[0].top)
                    next_plate = step + int(PLATE_EVERY_S * step_hz)
            if step <= film_until:  # A keyframe goes wherever an attempt may begin.
                before, now = readings["boss"][[step - 1, step]]
                encoder.add(step, picture, frame, bool(hud.bosses) and not now <= before + SAME)
            banners = readings["banner"][max(step + 1 - banner_steps, 0) : step + 1]
            if hud.banner != "none" and len(banners) == banner_steps and np.ptp(banners) == 0:
                film_until = -1
    return Scan(readings, plates, encoder.keyframe_steps)


def _huds(
    frames: Iterable[VideoFrame], layout: Layout
) -> Iterator[tuple[VideoFrame, Picture, Hud]]:
    latest: dict[tuple[int, int], Hud] = {}  # by size, which a stream may change
    for frame in frames:
        picture, size = Picture.of_frame(frame), (frame.width, frame.height)
        hud = latest[size] = find_hud(picture, layout, latest.get(size))
        yield frame, picture.within(hud.viewport), hud


def _reading(hud: Hud, picture: Picture) -> tuple:
    bars = (hud.hp, hud.fp, hud.stamina)
    return (
        np.nan if hud.boss_hp_frac is None else hud.boss_hp_frac,
        len(hud.bosses),
        *(bar[1:] if bar else (np.nan,) * 3 for bar in bars),
        BANNERS.index(hud.banner),
        not hud.evidence and picture.brightness() < LOADING_BRIGHTNESS,
    )
