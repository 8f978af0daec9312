"""The facts in `hud.yaml`, typed."""

from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field, PositiveFloat

from ranni_datasets.util.files import Document, read_yaml

WIDTH_PX, HEIGHT_PX = 1920, 1080

Box = tuple[float, float, float, float]  # left, top, right, bottom
Byte = Annotated[int, Field(ge=0, le=255)]


class Colour(Document):
    hue: tuple[Byte, Byte]
    saturation: tuple[Byte, Byte]
    value: tuple[Byte, Byte]

    def mask(self, hsv: np.ndarray) -> np.ndarray:
        first, *wrapped = (cv2.inRange(hsv, *bounds) for bounds in self._bounds)
        return (cv2.max(first, wrapped[0]) if wrapped else first) > 0

    @cached_property
    def _bounds(self) -> list[np.ndarray]:
        first, last = self.hue
        hues = [self.hue] if first <= last else [(first, 179), (0, last)]
        return [np.transpose([hue, self.saturation, self.value]).astype(float, "C") for hue in hues]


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


@cache
def load_layout() -> Layout:
    path = Path(__file__).with_name("hud.yaml")
    return Layout.parse(read_yaml(path), path)
