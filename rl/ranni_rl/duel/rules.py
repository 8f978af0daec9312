"""The duel's rules, in pixels, ticks and degrees. y points down, and a right turn is positive."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from ranni_datasets.util.files import Document
from ranni_datasets.util.settings import overlaid

Side = Literal["tarnished", "margit"]
SIDES: tuple[Side, ...] = get_args(Side)
TICK_HZ = 60  # nominal: it only sets stored games' timestamps and the speed of replays
MAX_DAGGERS = 8
FIXED_START_KEYS = "*.start_*"

_MOVEMENT = ("left", "right", "forward", "back", "turn_left", "turn_right")
NO_ACTION = -1
ACTION_IDS = {"dodge": 7, "attack": 8, "slash": 16, "reverse_slash": 17, "dagger": 18}

Pixels = Annotated[float, Field(ge=0, le=10_000)]
Size = Annotated[float, Field(ge=1, le=10_000)]
Ticks = Annotated[int, Field(ge=0, le=1_000)]
Points = Annotated[int, Field(ge=0, le=30_000)]
Degrees = Annotated[int, Field(ge=-360, le=360)]


class Grouped(Document):
    """Settings in groups, of which a user may give just some keys."""

    @model_validator(mode="before")
    @classmethod
    def _fill_groups(cls, content: Any) -> Any:
        groups = {
            name: field.default.model_dump()
            for name, field in cls.model_fields.items()
            if isinstance(field.default, Document)
        }
        return overlaid(groups, content) if isinstance(content, dict) else content


class Body(Document):
    start_x: Pixels
    start_y: Pixels
    start_angle: Degrees
    health: Annotated[Points, Field(ge=1)]
    size: Size  # of the hurt box, which is a centred square
    speed: Pixels
    turn: Degrees


class Weapon(Document):
    lead_ticks: Ticks  # after the press, which is tick 0
    active_ticks: Annotated[Ticks, Field(ge=1)]
    lock_ticks: Ticks
    damage: Points
    length: Size
    width: Size

    @model_validator(mode="after")
    def _check_lead(self) -> Self:
        if self.lead_ticks > self.lock_ticks:
            raise ValueError("lead_ticks must be at most lock_ticks, or the blow never comes")
        return self


class Swing(Weapon):
    reach: Pixels  # to the blade's centre
    from_angle: Degrees
    sweep: Degrees  # each tick


class Throw(Weapon):
    speed: Pixels


class Dodge(Document):
    lock_ticks: Ticks = 25
    invulnerable_ticks: Ticks = 25
    speed: Pixels = 7.5


class Rules(Grouped):
    width: Size = 2000
    height: Size = 1200
    border: Pixels = 150  # walls left and right, pits above and below
    clearance: Pixels = 50  # between a wall and the nearest that a fighter's centre gets
    max_ticks: int = Field(default=1000, ge=1, le=10_000)
    margit_throws: bool = False  # gives him a tenth button, for daggers

    tarnished: Body = Body(
        start_x=600, start_y=600, start_angle=0, health=100, size=100, speed=5, turn=7
    )
    margit: Body = Body(
        start_x=1200, start_y=600, start_angle=180, health=300, size=110, speed=5, turn=5
    )
    dodge: Dodge = Dodge()
    attack: Swing = Swing(
        lead_ticks=0, active_ticks=10, lock_ticks=10, damage=5,
        length=50, width=50, reach=60, from_angle=90, sweep=-18,
    )  # fmt: skip
    slash: Swing = Swing(
        lead_ticks=7, active_ticks=9, lock_ticks=15, damage=8,
        length=75, width=42, reach=120, from_angle=90, sweep=-18,
    )  # fmt: skip
    reverse_slash: Swing = Swing(
        lead_ticks=4, active_ticks=7, lock_ticks=10, damage=5,
        length=75, width=42, reach=120, from_angle=-90, sweep=18,
    )  # fmt: skip
    dagger: Throw = Throw(
        lead_ticks=2, active_ticks=10, lock_ticks=5, damage=3, length=27, width=10, speed=50
    )

    @property
    def margin(self) -> float:
        return self.border + self.clearance

    @property
    def dagger_slots(self) -> int:
        """How many can be in the air at once."""
        return self.margit_throws * -(-self.dagger.active_ticks // (self.dagger.lock_ticks + 1))

    @property
    def needs_other_starts(self) -> bool:
        """Whether the default starts are off this floor, so that it is valid only with others."""
        return not all(self._has_room(Rules().body(side)) for side in SIDES)

    def _has_room(self, body: Body) -> bool:
        room = body.start_x, self.width - body.start_x, body.start_y, self.height - body.start_y
        return min(room) >= self.margin

    def body(self, side: Side) -> Body:
        return getattr(self, side)

    def buttons(self, side: Side) -> tuple[str, ...]:
        """A network's outputs, and the bits of a press from the lowest. `retreat` does nothing."""
        if side == "tarnished":
            return (*_MOVEMENT, "dodge", "attack")
        return (*_MOVEMENT, "retreat", "slash", "reverse_slash", *["dagger"] * self.margit_throws)

    def actions(self, side: Side) -> dict[str, Any]:
        """Those that lock the fighter. Of two that are pressed together, the first is taken."""
        order = ("attack", "dodge", "slash", "reverse_slash", "dagger")
        return {name: getattr(self, name) for name in order if name in self.buttons(side)}

    @model_validator(mode="after")
    def _check_room(self) -> Self:
        if not (self._has_room(self.tarnished) and self._has_room(self.margit)):
            raise ValueError("each start must be border + clearance or more from every edge")
        if self.dagger_slots > MAX_DAGGERS:
            raise ValueError(f"at most {MAX_DAGGERS} daggers may fly at once; lengthen lock_ticks")
        return self


def foe_of(side: Side) -> Side:
    return "margit" if side == "tarnished" else "tarnished"
