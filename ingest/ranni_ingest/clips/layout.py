"""The facts in `hud.yaml`, typed."""

from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field, PositiveFloat

from ranni_datasets.files import Document, read_yaml

WIDTH_PX, HEIGHT_PX = 1920, 1080

Box = tuple[float, float, float, float]  # left, top, right, bottom
Byte = Annotated[int, Field(ge=0, le=255)]


class Colour(Document):
    hue: tuple[Byte, Byte]
    saturation: tuple[Byte, Byte]
    value: tuple[Byte, Byte]

    def mask(self, hsv: np.ndarray) -> np.ndarray:
        def within(first_hue: int, last_hue: int) -> np.ndarray:
            low, high = zip((first_hue, last_hue), self.saturation, self.value, strict=True)
            return cv2.inRange(hsv, np.array(low), np.array(high)).astype(bool)

        first, last = self.hue
        return within(first, last) if first <= last else within(first, 179) | within(0, last)


class BarLayout(Document):
    start: int
    end: int
    shortest: int = 0
    top: int
    rim: int
    fill: Colour


class Layout(Document):
    drift_px: int
    boss: BarLayout
    second_boss_lift_px: int
    boss_name: Box
    hp: BarLayout
    fp: BarLayout
    stamina: BarLayout
    hp_px_per_point: PositiveFloat
    trail: Colour
    tick_contrast: PositiveFloat
    track_share: PositiveFloat
    banner_box: Box
    banner_rows: tuple[int, int]
    banner_min_width_px: int
    banner_band_value: Byte
    banners: dict[Literal["died", "felled"], Colour]
    bosses: dict[str, tuple[str, ...]]


def load_layout() -> Layout:
    path = Path(__file__).with_name("hud.yaml")
    return Layout.parse(read_yaml(path), path)
