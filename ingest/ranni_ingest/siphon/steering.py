"""Pointing the camera by feedback.

The server cannot read the camera, but the hero runs the way that it points. So a short run measures
its heading, and two runs with a turn between them measure the mouse's sensitivity and sign.
Directions are complex numbers, X + iY, and headings are their angles.
"""

import cmath
import math
import statistics
from collections.abc import Callable
from typing import NamedTuple

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Profile
from ranni_ingest.siphon.keyboard import Keyboard
from ranni_ingest.siphon.link import Link
from ranni_ingest.siphon.pause import check_not_paused

RUN_UP_S, TIMED_RUN_S = 0.35, 0.2  # The run-up covers the input lag and the hero's turn.
RUN_SPEEDS = (1.5, 8)  # m/s. Slower is blocked or busy, and faster is thrown or teleported.
RUN_TRIES, MAX_TURNS = 3, 6
UNDER_ATTACK_S = 30  # that a run is tried for, while blows keep spoiling it
BACK, FORWARD = "move_back", "move_forward"
PROBE_COUNTS = 200  # of the mouse: small enough not to turn past half a circle
LOCK_TEST_COUNTS = 700  # used until the sensitivity is known
SMALLEST_TURN_RAD, FACING_RAD, LOCKED_RAD, TURNED_ROUND_RAD = map(math.radians, (3, 12, 30, 120))
NEAR_M = 5  # Nearer than this, the boss's body would deflect a run towards it.

Goal = Callable[[], complex]  # the way from the hero to something, which may move


class ResetFailedError(RanniError):
    """One attempt did not end in a fight."""


class Run(NamedTuple):
    speed: float  # m/s
    heading: float  # of the camera
    error: float  # from that heading to the goal's
    hero_angle: float | None  # in the game's own convention, so only its changes are used

    @property
    def is_free(self) -> bool:
        return RUN_SPEEDS[0] < self.speed < RUN_SPEEDS[1]


class Steering:
    """Waits are in game time, so they are divided by the game's `speed`."""

    def __init__(self, link: Link, profile: Profile, keyboard: Keyboard, speed: float) -> None:
        self._link, self._profile, self._keyboard, self._speed = link, profile, keyboard, speed
        self._rad_per_count: float | None = None
        self._angle_works = False  # whether HeroAngle has been seen to change
        self._last_runs: list[Run] = []
        self._safest: tuple[float, tuple[float, ...]] = 0, ()  # depth inside the arena, and place

    def wait(self, seconds: float) -> None:
        check_not_paused(self._link)
        self._link.clock.sleep(seconds / self._speed)

    def place(self) -> complex:
        x, y = (self._link.read(f"HeroGlobalPos{axis}") for axis in "XY")
        if x is None or y is None:
            raise ResetFailedError("the hero's position could not be read.")
        return complex(x, y)

    def teleport(self, position: tuple[float, ...]) -> None:
        """To a global X, Y and perhaps height. Only the local position can be written."""
        for axis, target in zip("XYZ", position, strict=False):
            local, place = (self._link.read(f"Hero{x}Pos{axis}") for x in ("Local", "Global"))
            if local is None or place is None:
                raise ResetFailedError("the hero's position could not be read.")
            self._link.write(f"HeroLocalPos{axis}", local + target - place)

    def face(self, goal: Goal, *, in_arena: bool) -> None:
        """Turn an unlocked camera towards the goal."""
        before, counts, probe_counts = None, 0, PROBE_COUNTS
        for _ in range(MAX_TURNS):
            if not (runs := self._runs((BACK, FORWARD), goal, in_arena=in_arena)):
                raise ResetFailedError("the hero would not move. Check the movement keys.")
            run = self._truest(runs, in_arena=in_arena)
            if before is not None:
                self._learn(counts, run.heading - before.heading)
            error = _wrapped(cmath.phase(goal()) - run.heading)
            if self._rad_per_count is None:
                counts, probe_counts = probe_counts, 2 * probe_counts
            elif abs(error) < FACING_RAD:
                return
            else:
                counts = round(error / self._rad_per_count)
            self._link.turn(counts)
            if in_arena and self._rad_per_count:  # A boss would move on during another run.
                return
            before = run
        raise ResetFailedError("the camera did not follow the mouse. Check Siphon's input driver.")

    def turn(self, angle_rad: float) -> None:
        """With no check, and only once the sensitivity is known."""
        if self._rad_per_count:
            self._link.turn(round(angle_rad / self._rad_per_count))

    def leave_arena(self) -> None:
        """Forget the last fight's safe place, which may be beside the boss."""
        self._safest = 0, ()

    def forget_sensitivity(self) -> None:
        self._rad_per_count = None

    def locked_on(self, to_boss: Goal) -> bool | None:
        """A locked-on hero runs backwards without turning round. None if the hero will not move."""
        runs = list[Run]()
        for _ in range(RUN_TRIES):  # A locked-on hero also turns if the boss goes round them.
            if not (runs := self._runs((BACK, FORWARD), to_boss, in_arena=True)):
                return None
            before, after = (run.heading + run.error for run in runs)
            if abs(_wrapped(after - before)) < math.pi - TURNED_ROUND_RAD:
                break
        turn_rad, by_mouse = _hero_turn_rad(runs), False
        if turn_rad is None or not self._angle_works:
            aimed = any(run.is_free and abs(run.error) < LOCKED_RAD for run in runs)
            by_mouse = aimed and self.ignores_mouse(to_boss)
        # Those further runs may have shown that the angle works, and it is the surer test.
        by_angle = turn_rad is not None and turn_rad < TURNED_ROUND_RAD
        return by_angle if turn_rad is not None and self._angle_works else by_mouse

    def ignores_mouse(self, to_boss: Goal) -> bool | None:
        """Whether a camera that points at the boss stays there, as only a locked one does."""
        known = self._rad_per_count
        self._link.turn(round(math.pi / 2 / known) if known else LOCK_TEST_COUNTS)
        far = abs(to_boss()) > NEAR_M
        runs = self._runs((FORWARD,) if far else (BACK, FORWARD), to_boss, in_arena=True)
        return abs(self._truest(runs, in_arena=True).error) < LOCKED_RAD if runs else None

    def keys_work(self) -> bool:
        """Whether the hero runs both ways. A wall or the boss may block one for a while."""
        untried = {BACK, FORWARD}
        for way in (BACK, FORWARD) * 3 * RUN_TRIES:
            if untried and self._run(way, lambda: 1, in_arena=True).is_free:
                untried.discard(way)
        return not untried

    def keep_inside(self) -> None:
        """Put a hero who has left the arena back at the safest place where they have stood."""
        if (boundary := self._profile.boundary) is None:
            return
        place, height = self.place(), self._link.read("HeroGlobalPosZ")
        depth_m = -float(boundary.signed_distance(place.real, place.imag))
        if depth_m > self._safest[0]:
            self._safest = depth_m, (place.real, place.imag, *([] if height is None else [height]))
        elif depth_m < 0:
            self.teleport(self._safest[1])

    def _runs(self, ways: tuple[str, ...], goal: Goal, *, in_arena: bool) -> list[Run]:
        """A run each way, or none at all if the hero would not move."""
        for _ in range(RUN_TRIES):
            runs = [self._run(way, goal, in_arena=in_arena) for way in ways]
            if any(run.is_free for run in runs):
                turns_rad = _hero_turn_rad(runs), _hero_turn_rad(self._last_runs + runs)
                self._angle_works |= any((x or 0) > SMALLEST_TURN_RAD for x in turns_rad)
                self._last_runs = runs
                return runs
        return []

    def _truest(self, runs: list[Run], *, in_arena: bool) -> Run:
        """A wall deflects a run and slows it. A boss's body may also speed it up."""
        free = [run for run in runs if run.is_free]
        usual_speed = statistics.mean(self._profile.abilities["run_speed"])
        return min(free, key=lambda run: abs(run.speed - usual_speed)) if in_arena else max(free)

    def _run(self, way: str, goal: Goal, *, in_arena: bool) -> Run:
        """One that no blow or roll has spoilt."""
        deadline_s = self._link.clock.now_s() + UNDER_ATTACK_S / self._speed
        while self._link.clock.now_s() < deadline_s:
            if not (hp := self._link.read("HeroHp")):
                raise ResetFailedError("the hero died.")
            if in_arena:
                self.keep_inside()
            run = None if self._is_busy() else self._timed_run(way, goal)
            self.wait(0 if run else 0.1)
            if in_arena:
                self.keep_inside()
            if 0 < (self._link.read("HeroHp") or 0) < hp:
                self._link.write("HeroHp", hp)  # A blow taken here belongs to no episode.
            elif run and not self._is_busy():
                return run
        raise ResetFailedError("the boss never let the hero move.")

    def _timed_run(self, way: str, goal: Goal) -> Run:
        try:
            self._keyboard.hold([way])
            self.wait(RUN_UP_S)
            wanted, start, started_s = goal(), self.place(), self._link.clock.now_s()
            self.wait(TIMED_RUN_S)
            moved = (self.place() - start) * (1 if way == FORWARD else -1)
            speed = abs(moved) / ((self._link.clock.now_s() - started_s) * self._speed)
            hero_angle = self._link.read("HeroAngle")
        finally:
            self._keyboard.hold(())
        heading = cmath.phase(moved)
        return Run(speed, heading, _wrapped(cmath.phase(wanted) - heading), hero_angle)

    def _learn(self, counts: int, turned_rad: float) -> None:
        """A heading hides whole turns, so the turn nearest to the expected one is taken."""
        expected_rad = counts * (self._rad_per_count or 0)
        turned_rad = expected_rad + _wrapped(turned_rad - expected_rad)
        self._rad_per_count = turned_rad / counts if abs(turned_rad) > SMALLEST_TURN_RAD else None

    def _is_busy(self) -> bool:
        hero, anim_id = self._profile.hero, self._link.read("HeroAnimId") or 0
        staggers = (ids for stagger in hero.staggers.values() for ids in stagger.anim_ids)
        staggered = any(low <= anim_id <= high for low, high in staggers)
        return staggered or hero.is_rolling(anim_id)


def _hero_turn_rad(runs: list[Run]) -> float | None:
    """From the first run to the last. None if the game does not say."""
    angles = [run.hero_angle for run in runs if run.hero_angle is not None]
    return abs(_wrapped(angles[-1] - angles[0])) if len(angles) > 1 else None


def _wrapped(angle_rad: float) -> float:
    return math.remainder(angle_rad, math.tau)
