"""Pointing the camera by feedback.

The server cannot read the camera, but the hero runs the way that it points. So a short run measures
its heading, and two runs with a turn between them measure the mouse's sensitivity and sign.
Directions are complex numbers, X + iY, and headings are their angles.
"""

import cmath
import math
from collections.abc import Callable
from typing import NamedTuple

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Profile
from ranni_ingest.siphon.keyboard import Keyboard
from ranni_ingest.siphon.link import Link
from ranni_ingest.siphon.pause import check_not_paused

RUN_UP_S, TIMED_RUN_S = 0.35, 0.2  # The run-up covers the input lag and the hero's turn.
RUN_SPEEDS = (1.5, 8)  # m/s. Slower is blocked or busy, and faster is thrown or teleported.
RUN_TRIES, MAX_TURNS = 4, 6
PROBE_COUNTS = 200  # of the mouse: small enough not to turn past half a circle
LOCK_TEST_COUNTS = 700  # used until the sensitivity is known
FACING_RAD, LOCKED_RAD, SMALLEST_TURN_RAD = map(math.radians, (12, 30, 3))
NEAR_M = 5  # Nearer than this, the boss's body would deflect a run towards it.
EDGE_MARGIN_M = 0.5

Goal = Callable[[], complex]  # the way from the hero to something, which may move


class ResetFailedError(RanniError):
    """One attempt did not end in a fight."""


class Run(NamedTuple):
    speed: float  # m/s
    heading: float  # of the camera
    error: float  # from that heading to the goal's


class Steering:
    """Waits are in game time, so they are divided by the game's `speed`."""

    def __init__(self, link: Link, profile: Profile, keyboard: Keyboard, speed: float) -> None:
        self._link, self._profile, self._keyboard, self._speed = link, profile, keyboard, speed
        self._rad_per_count: float | None = None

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
        """Turn an unlocked camera, and the hero, towards the goal."""
        ways, probe_counts = ("move_back", "move_forward"), PROBE_COUNTS
        before, counts = None, 0
        for _ in range(MAX_TURNS):
            if (run := self._best_run(ways, goal, in_arena=in_arena)) is None:
                raise ResetFailedError("the hero would not move. Check the movement keys.")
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
        self._rad_per_count = None
        raise ResetFailedError("the camera did not follow the mouse. Check Siphon's input driver.")

    def turn(self, angle_rad: float) -> None:
        """With no check, and only once the sensitivity is known."""
        if self._rad_per_count:
            self._link.turn(round(angle_rad / self._rad_per_count))

    def locked_on(self, to_boss: Goal, *, facing: bool = False) -> bool | None:
        """Only a locked camera stays on the boss when the mouse moves. None if the hero is stuck.

        `facing` says that the camera is known to point at the boss, which saves a run.
        """
        known = self._rad_per_count
        for counts in [0] * (not facing) + [round(1.5 / known) if known else LOCK_TEST_COUNTS]:
            if counts:
                self._link.turn(counts)
            ways = ("move_forward", "move_back")[:: 1 if abs(to_boss()) > NEAR_M else -1]
            if (run := self._best_run(ways, to_boss, in_arena=True, hurry=True)) is None:
                return None
            if abs(run.error) > LOCKED_RAD:
                return False
        return True

    def forget_sensitivity(self) -> None:
        self._rad_per_count = None

    def run(self, way: str, goal: Goal, *, in_arena: bool) -> Run | None:
        """Hold move_forward or move_back briefly. None if the hero did not run freely."""
        origin, hp, height = self.place(), *map(self._link.read, ("HeroHp", "HeroGlobalPosZ"))
        if not hp:
            raise ResetFailedError("the hero died.")
        try:
            self._keyboard.hold([way])
            self.wait(RUN_UP_S)
            started_s, wanted, start = self._link.clock.now_s(), goal(), self.place()
            self.wait(TIMED_RUN_S)
            end = self.place()
            speed = abs(end - start) / ((self._link.clock.now_s() - started_s) * self._speed)
        finally:
            self._keyboard.hold(())
        if in_arena and self._outside_m(end) > max(self._outside_m(origin), EDGE_MARGIN_M):
            self.teleport((origin.real, origin.imag, *([] if height is None else [height])))
        if self._disturbed(hp) or not RUN_SPEEDS[0] < speed < RUN_SPEEDS[1]:
            return None
        heading = cmath.phase(end - start if way == "move_forward" else start - end)
        return Run(speed, heading, _wrapped(cmath.phase(wanted) - heading))

    def _best_run(
        self, ways: tuple[str, ...], goal: Goal, *, in_arena: bool, hurry: bool = False
    ) -> Run | None:
        """A wall deflects a run and slows it, so the faster of two opposite runs is the true one.

        In a `hurry`, the first will do if it is at full speed.
        """
        full_speed = self._profile.abilities["run_speed"][0]
        for _ in range(RUN_TRIES):
            runs = []
            for way in ways:
                if run := self.run(way, goal, in_arena=in_arena):
                    runs.append(run)
                    if hurry and run.speed > full_speed:
                        break
            if runs:
                return max(runs)
        return None

    def _learn(self, counts: int, turned_rad: float) -> None:
        """A heading hides whole turns, so the turn nearest to the expected one is taken."""
        expected_rad = counts * (self._rad_per_count or 0)
        turned_rad = expected_rad + _wrapped(turned_rad - expected_rad)
        self._rad_per_count = turned_rad / counts if abs(turned_rad) > SMALLEST_TURN_RAD else None

    def _disturbed(self, hp_before: float) -> bool:
        hero, anim_id = self._profile.hero, self._link.read("HeroAnimId") or 0
        staggers = (ids for stagger in hero.staggers.values() for ids in stagger.anim_ids)
        staggered = any(low <= anim_id <= high for low, high in staggers)
        return staggered or hero.is_rolling(anim_id) or (self._link.read("HeroHp") or 0) < hp_before

    def _outside_m(self, place: complex) -> float:
        boundary = self._profile.boundary
        return float(boundary.signed_distance(place.real, place.imag)) if boundary else -math.inf


def _wrapped(angle_rad: float) -> float:
    return math.remainder(angle_rad, math.tau)
