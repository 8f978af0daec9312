"""Everything that the HUD shows in one picture."""

from typing import NamedTuple

from ranni_ingest.clips.banner import read_banner
from ranni_ingest.clips.bars import Bar, read_boss_bars, read_hero_bars
from ranni_ingest.clips.layout import Box, Layout
from ranni_ingest.clips.picture import Picture
from ranni_ingest.clips.viewport import framed_boxes

SURE = 4  # the evidence of two bars


class Hud(NamedTuple):
    shape: tuple[int, ...]  # of the picture, which a stream may change
    viewport: Box
    bosses: tuple[Bar, ...]
    hp: Bar | None
    fp: Bar | None
    stamina: Bar | None
    banner: str

    @property
    def boss_hp_frac(self) -> float | None:
        """With two bars, their mean."""
        return sum(bar.frac for bar in self.bosses) / len(self.bosses) if self.bosses else None

    @property
    def evidence(self) -> int:
        """How sure it is that the game lies in this viewport. Bars pin it down best."""
        bars = (*self.bosses[:1], self.hp, self.fp, self.stamina)
        return 2 * sum(bar is not None for bar in bars) + (self.banner != "none")


def find_hud(picture: Picture, layout: Layout, previous: Hud | None = None) -> Hud:
    """Read the HUD in whichever viewport shows most of it.

    `previous` is the last frame's. Its borders carry over to a frame that is too dark to tell.
    """
    tried, previous = [], previous if previous and previous.shape == picture.shape else None
    for viewport in picture.viewports(previous and previous.viewport):
        tried.append(hud := _read(picture.within(viewport), layout, previous))
        if hud.evidence >= SURE:
            return hud
    best = max(tried, key=lambda hud: hud.evidence)
    return best if best.evidence else best._replace(viewport=(previous or best).viewport)


def search_hud(picture: Picture, layout: Layout, previous: Hud | None = None) -> Hud:
    """As `find_hud`, but also in a window or a stream's layout, which takes longer."""
    usual = find_hud(picture, layout, previous)
    if usual.evidence >= SURE:
        return usual
    framed = (_read(picture.within(box), layout, None) for box in framed_boxes(picture.planes[0]))
    # Among so many boxes, one of the hero's bars alone could be chance.
    likely = (hud for hud in framed if hud.evidence >= SURE or hud.boss_hp_frac)
    return max([usual, *likely], key=lambda hud: hud.evidence)


def follow_boss(picture: Picture, layout: Layout, previous: Hud) -> Hud | None:
    """The boss's bars and the banner alone, if the bars are still where they were."""
    if not previous.bosses or previous.shape != picture.shape:
        return None
    picture = picture.within(previous.viewport)
    if bosses := read_boss_bars(picture, layout, previous.bosses[0], len(previous.bosses)):
        return Hud(
            picture.shape, picture.viewport, bosses, None, None, None, read_banner(picture, layout)
        )
    return None


def _read(picture: Picture, layout: Layout, previous: Hud | None) -> Hud:
    bosses = read_boss_bars(picture, layout, previous and next(iter(previous.bosses), None))
    hp, fp, stamina = read_hero_bars(picture, layout, previous and previous.hp)
    return Hud(
        picture.shape, picture.viewport, bosses, hp, fp, stamina, read_banner(picture, layout)
    )
