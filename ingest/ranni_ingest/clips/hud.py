"""Everything that the HUD shows in one picture."""

from typing import NamedTuple

from ranni_ingest.clips.banner import read_banner
from ranni_ingest.clips.bars import Bar, read_boss_bars, read_hero_bars
from ranni_ingest.clips.layout import Box, Layout
from ranni_ingest.clips.picture import Picture


class Hud(NamedTuple):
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
    tried = []
    for viewport in picture.viewports(previous and previous.viewport):
        tried.append(hud := _read(picture.within(viewport), layout, previous))
        if hud.evidence >= 4:
            return hud
    best = max(tried, key=lambda hud: hud.evidence)
    return best if best.evidence else best._replace(viewport=(previous or best).viewport)


def _read(picture: Picture, layout: Layout, previous: Hud | None) -> Hud:
    bosses = read_boss_bars(picture, layout, previous and next(iter(previous.bosses), None))
    hp, fp, stamina = read_hero_bars(picture, layout, previous and previous.hp)
    return Hud(picture.viewport, bosses, hp, fp, stamina, read_banner(picture, layout))
