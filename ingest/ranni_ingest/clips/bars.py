"""Measuring one bar, from how the game draws it.

A fill is opaque, has a paler rim beneath it, and ends in a white tick. An empty track halves the
scene behind it and has the same rim, so `scene + rim - 2 * track` is the rim's own brightness
whatever the scene, and is about 0 where there is no bar.
"""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from ranni_datasets.util.spans import true_spans
from ranni_ingest.clips.layout import BarLayout, Layout
from ranni_ingest.clips.picture import Picture

MARGIN_PX = 48  # extra width read on either side of a bar
FULL_BOSS_PX = 5  # A boss this near full reads as full, as the HUD's width varies a little.
ORNAMENT_PX = 6  # width hidden by the ornament at the bar's start
PALE_PX = 22  # width over which a fill fades into its white tick
CAP_PX = 7  # how far the rim of a full bar may extend past the tick
MIN_LENGTH_PX = 50
PLACING_PX = 240  # width, from the bar's start, used to find its vertical position
SCENE_TEXTURE = 0.2  # noise in the track signal, as a share of the scene's brightness
MAX_HUE_SHIFT = 16  # the most that blur can shift a fill's hue
MIN_RIM_CONTRAST = 14  # of one column, in whiteness and lost colour together
FAINTEST_RIM_CONTRAST = 8  # of a whole fill, in whiteness alone
SHARP_RIM_CONTRAST = 100  # assumed when there is no fill to go by
OWN_COLOUR = 15  # how much purer than the scene a track may look
MIN_BOSS_SHARE = 0.7  # of the boss's bar that must be in view
ROWS_ABOVE, ROWS_BELOW = 4, 17  # rows read above and below a bar's top
START = MARGIN_PX + ORNAMENT_PX  # the first column that shows the bar's inside


class Bar(NamedTuple):
    top: int
    filled_px: float
    length_px: float
    contrast: float  # of its rim

    @property
    def frac(self) -> float:
        return min(self.filled_px / self.length_px, 1.0)


class _Columns(NamedTuple):
    """What each column shows, for a bar at one height or, with a leading axis, at several."""

    fill: np.ndarray
    trail: np.ndarray
    scenery: np.ndarray  # whether the colour may be the scene's, showing through the track
    hue: np.ndarray
    white: np.ndarray  # the weakest channel inside the bar
    purity: np.ndarray  # the strongest, less the weakest
    scene: np.ndarray  # the weakest channel beside the bar, which blur mixes in
    scene_purity: np.ndarray
    contrast: np.ndarray  # how much whiter the rim is than the inside
    edge: np.ndarray  # how unlike the inside is to what lies above
    track: np.ndarray


def read_boss_bars(
    picture: Picture, layout: Layout, previous: Bar | None, most: int = 2
) -> tuple[Bar, ...]:
    """The usual one, and a second above it. `previous` is the first of the last frame's."""
    lifted = layout.boss.top - layout.second_boss_lift_px
    bars = (
        _find(_read_boss_bar, picture, layout, layout.boss, top, previous)
        for top in (layout.boss.top, lifted)
    )
    return tuple(islice(filter(None, bars), most))


def read_hero_bars(picture: Picture, layout: Layout, previous: Bar | None) -> list[Bar | None]:
    """HP, FP and stamina. `previous` is the last frame's HP."""
    hp = _find(_read_hero_bar, picture, layout, layout.hp, layout.hp.top, previous)
    if hp is None:
        return [None] * 3
    # These have the colours of sky and grass, so they must be in line with HP, with a like rim.
    others = [
        _read_hero_bar(picture, layout, bar, bar.top + hp.top - layout.hp.top)
        for bar in (layout.fp, layout.stamina)
    ]
    return [hp, *(bar if bar and bar.contrast > hp.contrast / 3 else None for bar in others)]


def _find(
    read: Callable[[Picture, Layout, BarLayout, int], Bar | None],
    picture: Picture,
    layout: Layout,
    bar: BarLayout,
    top: int,
    previous: Bar | None,
) -> Bar | None:
    """Read a bar near `top`. One that is where it was, with the same rim, needs no search."""
    if previous and previous.filled_px > PALE_PX and abs(previous.top - top) <= layout.drift_px:
        found = read(picture, layout, bar, previous.top)
        if found and found.filled_px > PALE_PX and abs(found.contrast - previous.contrast) <= 3:
            return found
    placed = _place(picture, layout, bar, top)
    return None if placed is None else read(picture, layout, bar, placed)


def _read_boss_bar(picture: Picture, layout: Layout, bar: BarLayout, top: int) -> Bar | None:
    length = bar.end - bar.start
    columns = _columns(picture, layout, bar, top)
    filled, contrast = _filled(columns, layout)
    drawn = _drawn(columns, layout, contrast)
    drawn[: MARGIN_PX + round(filled)] |= columns.fill[: MARGIN_PX + round(filled)]
    inside, beyond = drawn[MARGIN_PX:-MARGIN_PX], drawn[-MARGIN_PX // 2 :]
    if filled:
        found = inside.mean() > MIN_BOSS_SHARE and filled < length + PALE_PX / 2
    else:
        found = inside.mean() > 0.9 and beyond.mean() < 0.5 and _starts_empty(columns, layout)
    filled = length if filled > length - FULL_BOSS_PX else filled
    return Bar(top, filled, length, contrast) if found else None


def _read_hero_bar(picture: Picture, layout: Layout, bar: BarLayout, top: int) -> Bar | None:
    columns = _columns(picture, layout, bar, top)
    filled, contrast = _filled(columns, layout)
    if not (filled or _starts_empty(columns, layout)):
        return None
    known = max(round(filled), ORNAMENT_PX)
    # Blur all but erases an empty track, unless bars on both sides blur into it, as with FP.
    expected = contrast if bar is layout.fp else contrast - FAINTEST_RIM_CONTRAST
    length = known + _extent(_drawn(columns, layout, expected)[MARGIN_PX + known :])
    if not bar.shortest <= length <= bar.end - bar.start:
        return None
    if length - filled <= CAP_PX * (1.5 if contrast < 0.7 * SHARP_RIM_CONTRAST else 1):
        return Bar(top, filled, filled, contrast)
    return Bar(top, filled, length - 2, contrast)  # The rim ends 2 px past a full bar's tick.


def _place(picture: Picture, layout: Layout, bar: BarLayout, top: int) -> int | None:
    """The height at which the picture looks most like the start of this bar, if at any."""
    first, last = top - layout.drift_px, top + layout.drift_px
    left = bar.start + ORNAMENT_PX
    strip = picture.cut((left, first - ROWS_ABOVE, left + PLACING_PX, last + ROWS_BELOW), (4, 1))
    tried = _measure(strip, layout, bar)
    coloured = tried.fill | tried.trail
    rimmed = np.minimum(tried.track, tried.contrast + 30).clip(0)
    if (coloured | (rimmed > 2 * MIN_RIM_CONTRAST)).sum(axis=1).max() < MIN_LENGTH_PX / 4:
        return None
    # Each sign is capped, so that vivid scenery cannot win by one of them alone.
    signs = (
        tried.purity.clip(0, 60) * 2 + tried.contrast.clip(-50, 80) * 1.5 + tried.edge.clip(0, 60)
    )
    scores = np.maximum(signs * (coloured & (tried.contrast > 0)), rimmed * 1.5)
    return first + int(scores.sum(axis=1).argmax())


def _columns(picture: Picture, layout: Layout, bar: BarLayout, top: int) -> _Columns:
    box = (bar.start - MARGIN_PX, top - ROWS_ABOVE, bar.end + MARGIN_PX, top + ROWS_BELOW)
    return _Columns(*(values[0] for values in _measure(picture.cut(box), layout, bar)))


def _measure(strip: np.ndarray, layout: Layout, bar: BarLayout) -> _Columns:
    places = len(strip) - ROWS_ABOVE - ROWS_BELOW + 1

    def band(*rows: int) -> np.ndarray:
        upper, lower = (strip[ROWS_ABOVE + row :][:places] for row in rows)
        return cv2.addWeighted(upper, 0.5, lower, 0.5, 0)

    bands = np.concatenate([band(2, 4), band(bar.rim, bar.rim + 1), band(-4, -3), band(15, 16)])
    blue, green, red = cv2.split(bands)
    white = cv2.min(cv2.min(blue, green), red).astype(np.float32).reshape(4, places, -1)
    purity = cv2.max(cv2.max(blue, green), red).reshape(white.shape) - white
    inside, rim, above, below = cv2.cvtColor(bands, cv2.COLOR_BGR2GRAY).reshape(white.shape)
    hsv = cv2.cvtColor(bands[:places], cv2.COLOR_BGR2HSV)
    darker = np.minimum(above, below)  # The other side may hold another bar, or the boss's name.
    contrast = white[1] - white[0]
    rimmed = contrast + (purity[0] - purity[1]) > MIN_RIM_CONTRAST
    return _Columns(
        fill=bar.fill.mask(hsv) & rimmed,
        trail=layout.trail.mask(hsv) & rimmed,
        scenery=(np.minimum(purity[2], purity[3]) > 1.1 * purity[0]) & (darker < 2.7 * inside),
        hue=hsv[..., 0],
        white=white[0],
        purity=purity[0],
        scene=(white[2] + white[3]) / 2,
        scene_purity=np.maximum(purity[2], purity[3]),
        contrast=contrast,
        edge=np.abs(white[2] - white[0]) + np.abs(purity[2] - purity[0]),
        track=rim - np.float32(2) * inside + darker,
    )


def _filled(columns: _Columns, layout: Layout) -> tuple[float, float]:
    """How far the fill reaches, and its rim's contrast, which tells how sharp the picture is."""
    tickless = None
    for first, last in (_fill_spans(columns.fill[START:]) + START).tolist():
        anchored = first < START + PALE_PX / 2
        if not anchored and last - first < MIN_LENGTH_PX:
            continue  # A long one is the rest of a fill that an overlay hides in part.
        contrast = _median(columns.contrast[first:last])
        if contrast < FAINTEST_RIM_CONTRAST:
            continue
        doubtful = columns.scenery[first:last].mean() > 0.5
        reach = last if doubtful else _fill_end(columns, first, last)
        tick, strength = _tick(columns, first, reach, contrast, layout)
        ticked = strength - doubtful * columns.scene[int(tick)] / 2 > layout.tick_contrast
        # The edge of a bright overlay is no tick: it stays bright, and no track follows it.
        narrow = columns.white[int(tick)] - columns.white[int(tick) + CAP_PX] > strength / 2
        track = _drawn(columns, layout, contrast)[round(tick) :][:MIN_LENGTH_PX].mean() > 0.7
        if ticked and (narrow or track):
            return tick - MARGIN_PX, contrast
        if (anchored or tickless) and (ticked or not doubtful):
            tickless = tick - MARGIN_PX, contrast
            if track:
                break
    return tickless or (_sliver(columns, layout), SHARP_RIM_CONTRAST)


def _fill_end(columns: _Columns, first: int, last: int) -> int:
    """Extend a span of fill while its hue lasts. Blur makes a fill paler, but keeps its hue."""
    turn = (columns.hue[last:] - _median(columns.hue[first:last]) + 90) % 180 - 90
    pure = columns.purity[last:] > 0.75 * _median(columns.purity[first:last])
    alike = pure & (np.abs(turn) < MAX_HUE_SHIFT) & ~columns.trail[last:]
    return last + int(np.append(alike, False).argmin())


def _tick(
    columns: _Columns, first: int, last: int, contrast: float, layout: Layout
) -> tuple[float, float]:
    """The place and strength of the tick that ends a run of fill."""
    usual = _median(columns.white[first:last])
    # Red scenery behind the track can carry the run on, past a tick that blur has tinted.
    inner = slice(first + PALE_PX // 2, last)
    blur = max(1 - contrast / SHARP_RIM_CONTRAST, 0.1)
    pale = columns.white[inner] - usual > layout.tick_contrast + blur * columns.scene[inner]
    last = inner.start + int(pale.argmax()) if pale.any() else last
    first = min(last, len(columns.white) - PALE_PX - CAP_PX) - 4
    window = columns.white[first : first + 4 + PALE_PX]
    # The first peak, since a full bar may have bright sky just past it.
    highest = np.maximum.accumulate(window)
    fallen = highest - window > 0.2 * (highest - window[0]) + 6
    window = window[: fallen.argmax()] if fallen.any() else window
    peak = int((window - np.arange(len(window))).argmax())
    return first + peak + 0.5, float(window[peak]) - usual


def _sliver(columns: _Columns, layout: Layout) -> float:
    """A fill so short that all of it is pale, or 0."""
    window = columns.white[START : START + PALE_PX]
    peak = int(window.argmax())
    after = slice(START + peak + CAP_PX, START + peak + MIN_LENGTH_PX)
    around = max(_median(columns.white[after][:CAP_PX]), window[: peak + 1].min())
    rimmed = _drawn(columns, layout, SHARP_RIM_CONTRAST)[after].mean() > 0.8
    return (
        ORNAMENT_PX + peak + 0.5 if rimmed and window[peak] > around + layout.tick_contrast else 0
    )


def _starts_empty(columns: _Columns, layout: Layout) -> bool:
    """Whether a pale ornament gives way to an empty track or a trail."""
    after = slice(START + ORNAMENT_PX, MARGIN_PX + MIN_LENGTH_PX)
    ornament = columns.white[MARGIN_PX - ORNAMENT_PX : START].max()
    drawn = _drawn(columns, layout, SHARP_RIM_CONTRAST)[after].mean() > 0.8
    rimmed = _median(columns.contrast[after]) > MIN_RIM_CONTRAST
    # An empty track has no colour of its own, so this is a fill whose colour is off.
    coloured = ((columns.purity > columns.scene_purity + OWN_COLOUR) & ~columns.trail)[
        after
    ].mean() > 0.5
    return bool(
        drawn
        and not coloured
        and (ornament > columns.white[after].min() + 15 or (rimmed and ornament > 35))
    )


def _drawn(columns: _Columns, layout: Layout, contrast: float) -> np.ndarray:
    """The columns that show an empty track, or the yellow trail of HP just lost."""
    noise = 2 + SCENE_TEXTURE * columns.scene
    return columns.trail | (columns.track > np.maximum(layout.track_share * contrast, noise))


def _median(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 2])  # a tenth of the cost of np.median


def _fill_spans(mask: np.ndarray) -> np.ndarray:
    """The spans of True in a mask, ignoring specks of noise."""
    return true_spans(cv2.medianBlur(mask.view(np.uint8)[None], 5)[0])


def _extent(drawn: np.ndarray) -> int:
    """The length of the mostly True prefix, which ends at the first long span of False."""
    score = np.concatenate([[0], np.where(drawn, 1, -1).cumsum()])
    lost = np.maximum.accumulate(score) - score > PALE_PX
    return int(score[: lost.argmax() if lost.any() else None].argmax())
