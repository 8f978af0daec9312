"""Made-up moving fights with known hits: the game's own bars, drawn over panning real scenes."""

from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

SCENES = ("nohud_margit_cutscene", "nohud_red_2", "nohud_gold", "nohud_red_sky", "nohud_fire")
FIGHT_S, FPS = 24, 15
TRAIL_BGR, TRAIL_HOLD_S, TRAIL_PX_PER_S, HEAL_S = (25, 115, 140), 1.0, 300, 0.6
CROSSING_BGR = ((20, 20, 170), (30, 40, 110), (250, 250, 250), (60, 200, 240), (10, 10, 10))
Change = tuple[float, float]  # when, and what share of the bar


class Fight(NamedTuple):
    hero_start: float
    hero_px: int
    hits: list[Change]
    heals: list[Change]
    blows: list[Change]


def draw_fight(rng: np.random.Generator) -> Fight:
    start = level = rng.choice([1, 1, 0.8])
    hits, heals = [], []
    for time_s in np.arange(1.5, FIGHT_S - 2, 2) + rng.uniform(0, 0.8, FIGHT_S // 2 - 1):
        healing = level < 0.35
        size = rng.uniform(0.3, 0.6) if healing else rng.uniform(0.1, min(level - 0.05, 0.45))
        (heals if healing else hits).append((time_s, size))
        level += size if healing else -size
    times_s = np.arange(1, FIGHT_S - 2, 1.5)
    blows = [(x + rng.uniform(0, 0.9), rng.uniform(0.015, 0.06)) for x in times_s]
    return Fight(start, int(rng.choice([166, 300, 500, 800])), hits, heals, blows)


def write_fight(frames: Path, path: Path, seed: int, height: int, crf: int) -> Fight:
    """Odd seeds have a bright scene. Shapes cross behind the bars, and now and then in front."""
    rng = np.random.default_rng(seed)
    fight = draw_fight(rng)
    boss, hero, scene = (
        cv2.resize(cv2.imread(str(frames / f"{name}.jpg")), (1920, 1080))
        for name in ("died_margit", "explore_2", SCENES[seed % len(SCENES)])
    )
    scene = cv2.convertScaleAbs(scene, alpha=1 + 0.5 * (seed % 2), beta=90 * (seed % 2))
    scene = np.pad(scene, [(0, 400), (0, 1920), (0, 0)], "reflect")
    with av.open(path, "w") as container:
        options = {"preset": "veryfast", "crf": str(crf)}
        stream = container.add_stream("libx264", rate=FPS, options=options)
        size = stream.cctx.width, stream.cctx.height = height * 16 // 9 // 2 * 2, height
        for time_s in np.arange(FIGHT_S * FPS) / FPS:
            x, y = int(950 + 950 * np.sin(time_s / 2)), int(200 + 200 * np.sin(time_s * 0.9))
            image = scene[y : y + 1080, x : x + 1920].copy()
            _cross(image, time_s, seed, every_s=2, width_px=90)
            levels = _levels(time_s, 1, fight.blows, [], 1000)
            _lay(image[867:880], boss[867:880], 462, 1462, 1000, *levels)
            levels = _levels(time_s, fight.hero_start, fight.hits, fight.heals, fight.hero_px)
            _lay(image[47:60], hero[43:56], 154, 959, fight.hero_px, *levels)
            _cross(image, time_s, seed + 1000, every_s=0.8, width_px=25, share=0.3)
            image = cv2.resize(cv2.pyrDown(image) if height < 500 else image, size)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    return fight


def _levels(
    time_s: float, start: float, losses: list[Change], heals: list[Change], length_px: int
) -> tuple[int, int]:
    """Where the fill and the trail end."""
    level = start - sum(size for at_s, size in losses if at_s <= time_s)
    level += sum(size * np.clip((time_s - at_s) / HEAL_S, 0, 1) for at_s, size in heals)
    trail_px = sum(
        max(size * length_px - TRAIL_PX_PER_S * max(time_s - at_s - TRAIL_HOLD_S, 0), 0)
        for at_s, size in losses
        if at_s <= time_s
    )
    return round(level * length_px), min(round(level * length_px + trail_px), length_px)


def _lay(
    rows: np.ndarray, full: np.ndarray, start: int, end: int, length: int, tick: int, trail: int
) -> None:
    """Draw a bar from the rows of a `full` one, which runs from `start` to `end`."""
    bar, source, pale = rows[:, start:], full[:, start : end + 2], min(25, tick)
    bar[:10, :length] //= 2
    bar[:10, tick:trail] = TRAIL_BGR
    bar[:10, :tick] = source[:10, :tick]
    bar[:7, tick - pale : tick + 2] = source[:7, -pale - 2 :]
    bar[10:, : length + 2] = source[10:, : length + 2]
    rows[:, start - 12 : start + 4] = full[:, start - 12 : start + 4]


def _cross(
    image: np.ndarray, time_s: float, seed: int, every_s: float, width_px: int, share: float = 1
) -> None:
    """In a `share` of the turns, a shape sweeps along each bar."""
    turn, part = divmod(time_s / every_s, 1)
    rng = np.random.default_rng([seed, int(turn)])
    for left, right, y in ((150, 800, 50), (700, 1500, 870)):
        x = int(np.interp(part, (0, 1), rng.uniform(left, right, 2)))
        colour, angle = CROSSING_BGR[rng.integers(len(CROSSING_BGR))], rng.uniform(-30, 30)
        if rng.random() < share:
            cv2.ellipse(image, (x, y), (width_px, 120), angle, 0, 360, colour, -1)
