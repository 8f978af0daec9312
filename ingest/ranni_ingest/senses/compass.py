"""The boss's facing while a policy plays, before there is a whole episode to check it on."""

from collections import deque
from collections.abc import Mapping

import numpy as np

from ranni_ingest.senses.headings import MIN_TURNS, boss_heading

_NEEDED: tuple[str, ...] = (
    "NpcYaw",
    "NpcGlobalPosX",
    "NpcGlobalPosY",
    "HeroLocalPosX",
    "HeroLocalPosY",
)
KEPT_READS = 512


class Compass:
    """Gives no facing until the boss's turns have shown the game's convention, then keeps it."""

    HEADING = "NpcHeading"

    def __init__(self) -> None:
        self._reads: deque[list[float]] = deque(maxlen=KEPT_READS)
        self._count = 0
        self._convention: tuple[float, float] | None = None

    def read(self, values: Mapping[str, float]) -> dict[str, float]:
        if self._convention is None and all(name in values for name in _NEEDED):
            self._reads.append([values[name] for name in _NEEDED])
            self._count += 1
            if self._count % MIN_TURNS == 0:
                reads = dict(zip(_NEEDED, np.transpose(self._reads), strict=True))
                self._convention = boss_heading(reads).convention
        if self._convention is None or "NpcYaw" not in values:
            return {}
        sign, zero = self._convention
        return {self.HEADING: sign * values["NpcYaw"] + zero}
