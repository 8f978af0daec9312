"""Frames for episodes from the twin, which has no geometry: a figure that poses by the move."""

from functools import cache

import cv2
import numpy as np

from ranni_rl.stand_in.hud import draw_hud

LIMBS = 5


def draw(anim_id, move_s, distance, bearing, size, bars=((1, 1),) * 3, boss_hp=1, stage="fight"):
    """BGR."""
    width, height = size
    scroll = int((bearing / (2 * np.pi)) % 1 * 2 * width)
    image = _scenery(width, height)[:, scroll : scroll + width].copy()
    length = height * 0.3 / (1 + distance / 25)
    start, swing, pace, phase = _choreography(anim_id)
    centre = np.array([width / 2, height * 0.42])
    for limb, angle in enumerate(start + swing * np.sin(pace * move_s + phase)):
        tip = centre + length * (1 - limb / 10) * np.array([np.cos(angle), np.sin(angle)])
        colour = (130 + 25 * limb, 235 - 25 * limb, 160 + 80 * (limb % 2))
        ends = centre.astype(int).tolist(), tip.astype(int).tolist()
        cv2.line(image, *ends, colour, max(round(length / 8), 1))
    hero = (
        (round(0.44 * width), round(0.68 * height)),
        [round(x * height / 1080) for x in (45, 110)],
    )
    cv2.ellipse(image, *hero, 0, 0, 360, (50, 45, 40), -1)
    draw_hud(image, bars, boss_hp, stage)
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
