"""Reading the fight in as few calls as will do. Each costs some 4 ms, and they cannot overlap."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from ranni_datasets.errors import RanniError
from ranni_ingest.senses.layouts import LAYOUTS, unpack
from ranni_ingest.siphon.link import CALL_DEADLINE_S, Link, messages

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
IF_THERE_IS_TIME = (
    "NpcHp",
    "HeroSp",
    "HeroLocalPosZ",
    "NpcGlobalPosZ",
    "NpcAnimRing",
    "NpcRotation",
    "HeroAngle",
    "HeroAnimRing",
)
_SLOW = ("NpcStances", "HeroLockOnByte", "HeroFp")
_LAST = (*EVERY_STEP[:4], "HeroAnimRing", "NpcAnimRing", *EVERY_STEP[4:])
_MAXIMA = ("HeroMaxHp", "HeroMaxSp", "HeroMaxFp")
_GLOBAL = {f"HeroGlobalPos{axis}": f"HeroLocalPos{axis}" for axis in "XYZ"}
_SELDOM = ("NpcId", *_MAXIMA, *_GLOBAL)
_READS = (*_SELDOM, "NpcMaxHp", "NpcParamId", *_SLOW, *IF_THERE_IS_TIME, *EVERY_STEP)
OPTIONAL_READS = (*LAYOUTS, "NpcParamId")  # A Siphon TOML need not have these.
ALL_READS = tuple(name for name in _READS if name not in OPTIONAL_READS)
READING_SHARE = 0.7  # of a step's time, that reading memory may take
JUMP = 3  # The hero cannot move this far in a step, so such a jump means a new local origin.


class Sampler:
    """Made at the start of an episode, when it learns how long a read takes.

    Each step also reads one slow value and one that seldom changes, in turn. The latter include
    the offset from local to global positions.
    """

    def __init__(
        self, link: Link, period_s: float, target: dict[str, float], needed: Sequence[str] = ()
    ) -> None:
        """`target` is the boss's id and full HP."""
        self._link, self._target = link, target
        known = [name for name in _READS if link.defines(name)]
        started_s = self._link.clock.now_s()
        first = {name: self._read([name]) for name in known}
        self.latest = {k: v for values in first.values() for k, v in values.items()} | target
        self._readable = {name for name in known if first[name]} | set(target)
        self.read_s = (self._link.clock.now_s() - started_s) / max(len(known), 1)
        if missing := [x for x in ("HeroHp", "NpcAnimId") if x not in self.latest]:
            raise RanniError(f"The game does not give {missing[0]}. `ingest doctor` says why.")
        fixed = [name for name in dict.fromkeys([*needed, *EVERY_STEP]) if link.defines(name)]
        self._plan(fixed, max(int(READING_SHARE * period_s / self.read_s) - len(fixed) - 1, 0))
        self.read_at_s = started_s
        self._offsets: dict[str, float] = {}
        self._place(self.latest)

    def _plan(self, fixed: list[str], spare_reads: int) -> None:
        """What is wanted at every step and does not fit takes turns with the slow values."""
        wanted, slow, seldom = (
            [name for name in names if name in self._readable and name not in fixed]
            for names in (IF_THERE_IS_TIME, _SLOW, (*_SELDOM, "NpcParamId"))
        )
        room = max(spare_reads - 1, 0)
        slow += wanted[room:]
        rotas = [seldom, slow] if spare_reads else [seldom + slow]
        self._turns = [itertools.cycle(names) for names in rotas if names]
        self._each_step = sorted(
            [*wanted[:room], *fixed], key=lambda name: _LAST.index(name) if name in _LAST else -1
        )
        self.usual_reading_s = self.read_s * (len(self._each_step) + len(self._turns))

    def _read(self, names: Iterable[str]) -> dict[str, float]:
        values: dict[str, float] = {}
        for name in names:
            if name in LAYOUTS:
                values |= unpack(name, self._read_bytes(name))
            else:
                values |= self._link.read_all([name])
        return values

    def _read_bytes(self, name: str) -> bytes:
        request = messages.GetSiphonRequest(attributeName=name)
        reply = self._link.send("GetAttribute", request, CALL_DEADLINE_S)
        return reply.array_value if reply.success else b""

    def read(self, between: Callable[[float], None] | None = None) -> dict[str, float]:
        """This step's values. One that is missing was not read, or could not be trusted.

        `between` is called before each read, with the time at which that read will be half done.
        """
        values: dict[str, float] = {}
        for name in [*map(next, self._turns), *self._each_step]:
            if between:
                between(self._link.clock.now_s() + self.read_s / 2)
            values |= self._read([name])
        self.read_at_s = self._link.clock.now_s()  # of the animations, not of the checks below
        if any(
            abs(values[x] - self.latest.get(x, 0)) > JUMP for x in EVERY_STEP[:2] if x in values
        ):
            values |= self._link.read_all(name for name in _GLOBAL if self._link.defines(name))
        if values.get("NpcHp", self.latest.get("NpcHp")) != self.latest.get("NpcHp"):
            values |= self._read(x for x in ("NpcStances", "NpcId") if x in self._readable)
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
