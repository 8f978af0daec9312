"""Reading the fight in as few calls as will do. Each costs some 4 ms, and they cannot overlap."""

import itertools
from collections.abc import Sequence

from ranni_datasets.errors import RanniError
from ranni_ingest.siphon.link import Link

# The animations come last, so that they are freshest when a policy acts on them.
EVERY_STEP = (
    "HeroLocalPosX",
    "HeroLocalPosY",
    "NpcGlobalPosX",
    "NpcGlobalPosY",
    "HeroHp",
    "HeroAnimId",
    "NpcAnimId",
)
IF_THERE_IS_TIME = ("NpcHp", "HeroSp", "HeroLocalPosZ", "NpcGlobalPosZ", "HeroAngle", "HeroFp")
_MAXIMA = ("HeroMaxHp", "HeroMaxSp", "HeroMaxFp")
_GLOBAL = {f"HeroGlobalPos{axis}": f"HeroLocalPos{axis}" for axis in "XYZ"}
ALL_READS = (*_MAXIMA, "NpcId", "NpcMaxHp", *IF_THERE_IS_TIME, *_GLOBAL, *EVERY_STEP)
READING_SHARE = 0.65  # of a step's time, that reading memory may take
JUMP = 3  # The hero cannot move this far in a step, so such a jump means a new local origin.


class Sampler:
    """Made at the start of an episode, when it learns how long a read takes.

    Values that seldom change are read in turn, one each step. That includes the offset from local
    to global positions.
    """

    def __init__(
        self, link: Link, period_s: float, target: dict[str, float], needed: Sequence[str] = ()
    ) -> None:
        """`target` is the boss's id and full HP."""
        self._link, self._target = link, target
        known = [name for name in ALL_READS if link.defines(name)]
        started_s = self._link.clock.now_s()
        self.latest = link.read_all(known) | target
        self.read_s = (self._link.clock.now_s() - started_s) / max(len(known), 1)
        if missing := [x for x in ("HeroHp", "NpcAnimId") if x not in self.latest]:
            raise RanniError(f"The game does not give {missing[0]}. `ingest doctor` says why.")
        fixed = [name for name in dict.fromkeys([*needed, *EVERY_STEP]) if link.defines(name)]
        fixed.sort(key=lambda name: EVERY_STEP.index(name) if name in EVERY_STEP else -1)
        optional = [name for name in IF_THERE_IS_TIME if name in self.latest and name not in fixed]
        spare = max(int(READING_SHARE * period_s / self.read_s) - len(fixed) - 1, 0)
        self._each_step = [*optional[:spare], *fixed]
        self.usual_reading_s = self.read_s * (len(self._each_step) + 1)
        seldom = [name for name in ("NpcId", *_MAXIMA, *_GLOBAL) if name in self.latest]
        self._turns = itertools.cycle([*seldom, *optional[spare:]] or ["NpcId"])
        self.read_at_s = started_s
        self._offsets: dict[str, float] = {}
        self._place(self.latest)

    def read(self) -> dict[str, float]:
        """This step's values. One that is missing was not read, or could not be trusted."""
        values = self._link.read_all([next(self._turns), *self._each_step])
        self.read_at_s = (
            self._link.clock.now_s()
        )  # of the animations, whatever is checked after them
        if any(
            abs(values[x] - self.latest.get(x, 0)) > JUMP for x in EVERY_STEP[:2] if x in values
        ):
            values |= self._link.read_all(name for name in _GLOBAL if self._link.defines(name))
        if values.get("NpcHp", self.latest.get("NpcHp")) != self.latest.get("NpcHp"):
            values |= self._link.read_all(["NpcId"])
            if self._link.read("NpcHp") != values["NpcHp"]:
                del values["NpcHp"]
        if not self.is_boss(values):
            values = {k: v for k, v in values.items() if not k.startswith("Npc") or k == "NpcId"}
        self._place(values)
        self.latest |= values
        carried = {name: self.latest[name] for name in _MAXIMA if name in self.latest}
        return carried | {k: v for k, v in self._target.items() if k == "NpcMaxHp"} | values

    def is_boss(self, values: dict[str, float]) -> bool:
        return all(values.get(name, value) == value for name, value in self._target.items())

    def _place(self, values: dict[str, float]) -> None:
        for name, local in _GLOBAL.items():
            if name in values and local in values:
                self._offsets[name] = values[name] - values[local]
            elif name in self._offsets and local in values:
                values[name] = values[local] + self._offsets[name]
