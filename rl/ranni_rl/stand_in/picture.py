"""What the stand-in's screen shows: a stick figure whose pose follows the boss's move, and the HUD.

It looks nothing like the game. It is there so that the paths which carry frames can be tested.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

LIMBS = 5
_BOSS_BAR = (462, 867, 1000, 10, (0, 0, 85))  # left, top, length and height at 1080p, and BGR
_HERO_BARS = ((47, 0.405, (32, 37, 107)), (65, 1.75, (99, 80, 37)), (83, 3.0, (57, 83, 40)))
_RIM, _TICK = (100, 122, 128), (215, 220, 220)
_BANNERS = {"died": ("YOU DIED", (23, 14, 115)), "won": ("ENEMY FELLED", (70, 190, 230))}


class View(NamedTuple):
    stage: str
    boss_anim_id: int
    move_s: float
    distance: float
    bearing: float
    rolling: bool
    hero_bars: tuple[tuple[float, float], ...]  # HP, FP and stamina, each with its maximum
    boss_hp_frac: float


def draw(view: View, width: int, height: int) -> np.ndarray:
    """BGR."""
    if view.stage == "title":
        return np.zeros((height, width, 3), np.uint8)
    scroll = int((view.bearing / (2 * np.pi)) % 1 * 2 * width)
    image = _scenery(width, height)[:, scroll : scroll + width].copy()
    unit = height / 1080
    if view.stage != "outside":
        _draw_boss(image, view)
        if view.stage != "won":
            _draw_bar(image, *_BOSS_BAR, view.boss_hp_frac)
    hero_size = (round(45 * unit), round((45 if view.rolling else 110) * unit))
    cv2.ellipse(
        image, (round(0.44 * width), round(0.68 * height)), hero_size, 0, 0, 360, (50, 45, 40), -1
    )
    for (top, scale, colour), (amount, full) in zip(_HERO_BARS, view.hero_bars, strict=True):
        _draw_bar(image, 154, top, scale * full, 11, colour, amount / full)
    if view.stage in _BANNERS:
        text, colour = _BANNERS[view.stage]
        image[round(0.44 * height) : round(0.56 * height)] //= 3
        style = cv2.FONT_HERSHEY_TRIPLEX, 2.6 * unit, max(round(5 * unit), 1)
        (text_width, text_height), _ = cv2.getTextSize(text, *style)
        corner = (width - text_width) // 2, (height + text_height) // 2
        cv2.putText(image, text, corner, style[0], style[1], colour, style[2])
    return image


@cache
def _scenery(width: int, height: int) -> np.ndarray:
    blotches = np.random.default_rng(0).uniform(60, 110, (9, 32, 1)) * [1.1, 1, 0.9]
    ring = cv2.resize(blotches, (2 * width, height), interpolation=cv2.INTER_CUBIC)
    return np.tile(ring, (1, 2, 1)).astype(np.uint8)


@cache
def _choreography(anim_id: int) -> np.ndarray:
    """For each limb, where it starts, how far it swings, how fast, and from what phase."""
    return (
        np.random.default_rng(abs(anim_id))
        .uniform([0, 0.4, 0.4, 0], [6.3, 1.2, 1.6, 6.3], (LIMBS, 4))
        .T
    )


def _draw_boss(image: np.ndarray, view: View) -> None:
    height, width = image.shape[:2]
    size = height * 0.3 / (1 + view.distance / 25)
    start, swing, pace, phase = _choreography(view.boss_anim_id)
    angles = start + swing * np.sin(pace * view.move_s + phase)
    centre = np.array([width / 2, height * 0.42])
    for limb, angle in enumerate(angles):
        tip = centre + size * (1 - limb / 10) * np.array([np.cos(angle), np.sin(angle)])
        colour = (130 + 25 * limb, 235 - 25 * limb, 160 + 80 * (limb % 2))
        cv2.line(
            image,
            centre.astype(int).tolist(),
            tip.astype(int).tolist(),
            colour,
            max(round(size / 8), 1),
        )


def _draw_bar(
    image: np.ndarray,
    left: int,
    top: int,
    length: float,
    thickness: int,
    colour: tuple,
    share: float,
) -> None:
    def box(x0: float, x1: float, y0: float, y1: float) -> np.ndarray:
        x0, x1, y0, y1 = (round(x * len(image) / 1080) for x in (x0, x1, y0, y1))
        return image[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)]

    end, bottom = left + share * length, top + thickness
    box(left, left + length, top, bottom)[:] //= 2
    box(left, left + length, bottom, bottom + 3)[:] = _RIM
    if share > 0:
        box(left, end, top, bottom)[:] = colour
        box(end - 1, end + 2, top, bottom)[:] = _TICK
