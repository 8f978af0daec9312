"""The bars and banners, where Elden Ring draws them."""

import cv2
import numpy as np

_BOSS_BAR = (462, 867, 1000, 10, (0, 0, 85))  # left, top, length and height at 1080p, and BGR
_HERO_BARS = ((47, 0.405, (32, 37, 107)), (65, 1.75, (99, 80, 37)), (83, 3.0, (57, 83, 40)))
_RIM, _TICK = (100, 122, 128), (215, 220, 220)
_FONT = cv2.FONT_HERSHEY_TRIPLEX
_BANNERS = {"died": ("YOU DIED", (23, 14, 115)), "won": ("ENEMY FELLED", (70, 190, 230))}


def draw_hud(
    image: np.ndarray,
    hero_bars: tuple[tuple[float, float], ...],
    boss_hp_frac: float | None,
    stage: str,
    boss_name: str = "",
) -> None:
    """`hero_bars` are HP, FP and stamina, each with its maximum. `died` and `won` have banners."""
    (height, width), unit = image.shape[:2], len(image) / 1080
    if boss_hp_frac is not None:
        _draw_bar(image, *_BOSS_BAR, boss_hp_frac)
        corner = round(465 * unit), round(858 * unit)
        cv2.putText(image, boss_name, corner, _FONT, 0.85 * unit, _TICK, 1, cv2.LINE_AA)
    for (top, scale, colour), (amount, full) in zip(_HERO_BARS, hero_bars, strict=True):
        _draw_bar(image, 154, top, scale * full, 11, colour, amount / full)
    if stage in _BANNERS:
        text, colour = _BANNERS[stage]
        image[round(0.44 * height) : round(0.56 * height)] //= 3
        style = _FONT, 2.6 * unit, max(round(5 * unit), 1)
        (text_width, text_height), _ = cv2.getTextSize(text, *style)
        corner = (width - text_width) // 2, (height + text_height) // 2
        cv2.putText(image, text, corner, style[0], style[1], colour, style[2])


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
