"""What a boss file holds. docs/stand-in.md describes each key."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from shapely import LinearRing

from ranni_datasets.util.files import Document
from ranni_rl.stand_in.game.geometry import FRAME_S, Outline

Seconds = Annotated[float, Field(ge=0, le=3600)]
Duration = Annotated[float, Field(gt=0, le=3600)]
Metres = Annotated[float, Field(ge=0, le=1000)]
Coordinate = Annotated[float, Field(ge=-10_000, le=10_000)]
Point = tuple[Coordinate, Coordinate]
Cone = Annotated[float, Field(gt=0, le=360)]
Bearing = Annotated[float, Field(ge=-180, le=180)]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(gt=0, le=1e6)]
AmountOrZero = Annotated[float, Field(ge=0, le=1e6)]
Int32 = Annotated[int, Field(gt=0, lt=2**31)]
Phase = Literal[1, 2]
StaggerSize = Literal["small", "middle", "large", "knockdown"]


class Strike(Document):
    at_s: Seconds
    active_s: Duration = 0.1
    power: Amount
    kind: Literal["physical", "holy"] = "physical"
    stagger: StaggerSize = "middle"
    range: Annotated[Metres, Field(gt=0)]
    arc_deg: Cone
    centre_deg: Bearing = 0
    ahead: Metres = 0
    core_power: Amount | None = None
    core_arc_deg: Cone | None = None
    speed: Amount | None = None
    scatter_deg: Annotated[float, Field(ge=0, le=90)] = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.core_power is None) != (self.core_arc_deg is None):
            raise ValueError("give both core_power and core_arc_deg, or neither")
        if self.core_arc_deg and self.core_arc_deg >= self.arc_deg:
            raise ValueError("core_arc_deg must be less than arc_deg")
        if self.speed and (unused := self.model_fields_set & {"active_s", "ahead", "core_power"}):
            raise ValueError(f"{min(unused)} has no effect on a thrown strike, so remove it")
        if self.scatter_deg and not self.speed:
            raise ValueError("scatter_deg is only for a thrown strike, so add speed or remove it")
        return self


class Travel(Document):
    from_s: Seconds
    to_s: Duration
    forward: Coordinate = 0
    left: Coordinate = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.to_s <= self.from_s:
            raise ValueError("to_s must be later than from_s")
        return self


class Rule(Document):
    """Conditions, and the move or weighted draw that follows if they all hold."""

    move: str | None = None
    weights: dict[str, Amount] = {}
    beyond: Metres = 0
    within: Metres = 1000
    cone_deg: Cone = 360
    centre_deg: Bearing = 0
    phase: Phase | None = None
    counter_above: int | None = None
    hero_down: bool | None = None
    chance: Share = 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.move is None) == (not self.weights):
            raise ValueError("give either move or weights")
        if self.within <= self.beyond:
            raise ValueError("within must be more than beyond")
        return self


class FollowUp(Rule):
    at_s: Duration
    until_s: Duration | None = None


class Move(Document):
    anim_id: Int32
    mirrored_anim_id: Int32 | None = None
    length_s: Duration
    choose_s: Duration | None = None
    cuts_in: bool = False
    phase: Phase | None = None
    start_within: Metres = 1000
    runs_in: bool = False
    stop_within: Metres = 0
    turn_deg_s: AmountOrZero | None = None
    turn_until_s: Seconds | None = None
    travel: tuple[Travel, ...] = ()
    strikes: tuple[Strike, ...] = ()
    follow_ups: tuple[FollowUp, ...] = ()
    cooldown_s: Seconds = 0
    cooldown_weight: AmountOrZero = 0
    delays: dict[str, Duration] = {}
    counter_gain: int = 0
    clears_counter: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        times = [("choose_s", self.choose_s), ("turn_until_s", self.turn_until_s)]
        times += [("a travel's to_s", travel.to_s) for travel in self.travel]
        for rule in self.follow_ups:
            times += [("a follow-up's at_s", rule.at_s), ("a follow-up's until_s", rule.until_s)]
            if (rule.until_s or rule.at_s) < rule.at_s:
                raise ValueError("a follow-up's until_s is before its at_s")
        if late := [x.at_s for x in self.strikes if x.at_s >= self.length_s - FRAME_S / 2]:
            raise ValueError(f"a strike's at_s of {late[0]:g} must be before length_s")
        for name, time_s in times:
            if (time_s or 0) > self.length_s:
                raise ValueError(f"{name} of {time_s:g} is past length_s, {self.length_s:g}")
        return self


class Gait(Document):
    anim_id: Int32
    speed: Annotated[float, Field(gt=0, le=30)]


class Stance(Document):
    maximum: Amount
    recovers_after_s: Seconds = 6.15
    recovery_per_s: AmountOrZero = 13
    broken_s: Duration = 3.5
    broken_anim_id: Int32 = 2008700


class Flinch(Document):
    anim_ids: Annotated[tuple[Int32, ...], Field(min_length=1)]
    length_s: Duration = 0.8
    chance: Share = 1


class SecondPhase(Document):
    below_hp_share: Share
    opens_with: tuple[Rule, ...] = ()


class Arena(Document):
    outline: Annotated[tuple[Point, ...], Field(min_length=3)]
    edge: Literal["drop", "wall"]
    ledge: Metres = 1.5
    height: Coordinate = 0
    gate: Point
    hero_start: Point
    boss_start: Point
    gate_right_of_camera_deg: Bearing = 115

    @model_validator(mode="after")
    def _check(self) -> Self:
        outline, way_in = Outline(self.outline), complex(*self.hero_start) - complex(*self.gate)
        if not LinearRing(self.outline).is_simple:
            raise ValueError("the outline crosses itself. List its corners in order round the edge")
        for name in ("hero_start", "boss_start"):
            if outline.distance_outside(complex(*getattr(self, name))):
                raise ValueError(f"{name} must be inside the outline")
        if not 1 <= abs(way_in) <= 4:
            raise ValueError("hero_start must be 1 to 4 metres from the gate")
        if ((complex(*self.boss_start) - complex(*self.hero_start)) / way_in).real <= 0:
            raise ValueError("boss_start must be further from the gate than hero_start")
        return self


class BossFile(Document):
    name: Annotated[str, Field(min_length=1, max_length=60)]
    npc_id: Int32
    npc_param_id: Int32
    hp: Int32
    defence: Amount
    attack_factor: Amount = 1
    radius: Annotated[float, Field(gt=0, le=10)]
    turn_deg_s: Amount
    idle_anim_id: Int32
    walk: Gait
    run: Gait | None = None
    stance: Stance
    flinch: Flinch | None = None
    second_phase: SecondPhase | None = None
    arena: Arena
    moves: Annotated[dict[str, Move], Field(min_length=1)]
    openers: Annotated[tuple[Rule, ...], Field(min_length=1)]
    on_flask: tuple[Rule, ...] = ()
