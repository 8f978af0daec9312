"""Getting the hero into the fight. The game's state is checked after every stage."""

import base64
import math
from collections.abc import Callable
from datetime import datetime

import numpy as np

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note
from ranni_ingest.siphon.boss import await_first_move
from ranni_ingest.siphon.keyboard import Keyboard
from ranni_ingest.siphon.link import SLOW_DEADLINE_S, Link, RefusedError
from ranni_ingest.siphon.sampler import EVERY_STEP
from ranni_ingest.siphon.settings import Setup

ATTEMPTS = 3
LOADING_S = 60
PLAYERS_RELOAD_S = 300
LIVE_SAVE = "ER0000.sl2"
WALK_IN = "The profile of {} has no entrance. Waiting for you to walk in and lock on."
_BOSS_IS_DEAD = "The boss is dead. Load a save from before the fight, or use --restore-save."
_LOCK_TEST_MOUSE = 600
_LOCK_TEST_STEP_S = 0.45


class ResetFailedError(RanniError):
    """One attempt did not end in a fight."""


class Resets:
    """The pauses wait for the game's menus and animations, so they are divided by its `speed`."""

    def __init__(self, link: Link, setup: Setup, keyboard: Keyboard, speed: float) -> None:
        self._link, self._setup, self._keyboard, self._speed = link, setup, keyboard, speed
        self._backed_up = self._has_fought = False

    def into_fight(self, *, fresh: bool) -> None:
        """A fight that is under way will do, unless a `fresh` one is wanted."""
        for attempt in range(1, ATTEMPTS + 1):
            try:
                if self._setup.start is None:
                    self._await_player(fresh=fresh)
                elif fresh or attempt > 1 or not self.fighting():
                    self._keyboard.hold(())
                    self._start_again()
                return self._lock_on()
            except ResetFailedError as error:
                if attempt == ATTEMPTS:
                    raise RanniError(f"{ATTEMPTS} resets failed. The last time, {error}") from error
                note(f"Trying the reset again: {error}")
        return None

    def fighting(self) -> bool:
        # The target is read only past the fog: before one exists, the server would hang on it.
        return self._inside() and self._alive("HeroHp") and not self._boss_is_dead()

    def reload(self) -> None:
        """Quit to the title, restore the save if that is allowed, and continue."""
        self._keyboard.hold(())
        for key in self._setup.profile.menu_keys["quit"]:
            self._link.tap([key], 0.05 / self._speed)
            self._pause(0.3)
        self._await(lambda: not self._alive("HeroMaxHp"), 20, "the game did not quit to the title.")
        self._pause(17)
        if self._setup.save_file:
            self._restore_save(*self._setup.save_file)
        for key in self._setup.profile.menu_keys["load"]:
            self._link.tap([key], 0.2 / self._speed)
            self._pause(1)
        self._await(lambda: self._alive("HeroMaxHp"), LOADING_S, "the save did not load.")
        self._pause(3)

    def teleport(self, position: tuple[float, ...]) -> None:
        """To a global X, Y and perhaps height. Only the local position can be written."""
        for axis, target in zip("XYZ", position, strict=False):
            local, place = (self._link.read(f"Hero{x}Pos{axis}") for x in ("Local", "Global"))
            if local is None or place is None:
                raise ResetFailedError("the hero's position could not be read.")
            self._link.write(f"HeroLocalPos{axis}", local + target - place)

    def locked_on(self) -> bool | None:
        """Turn the camera and take a step: only a locked-on hero keeps in line with the boss.

        None if the hero would not move. A good read of the target proves nothing.
        """
        for _ in range(4):
            self._link.turn(_LOCK_TEST_MOUSE)
            if (before := self._places()) is None:
                continue
            line = before[1] - before[0]
            far = np.linalg.norm(line) > 5
            self._keyboard.hold(["move_forward" if far else "move_back"])
            self._pause(_LOCK_TEST_STEP_S)
            after = self._places()
            self._keyboard.hold(())
            if after is not None and 0.5 < (length := np.linalg.norm(after[0] - before[0])) < 4:
                alignment = (after[0] - before[0]) @ line / (length * np.linalg.norm(line))
                return bool((alignment if far else -alignment) > 0.8)
        return None

    def _places(self) -> np.ndarray | None:
        """The hero's and the boss's local X and Y."""
        values = self._link.read_all(EVERY_STEP[:4], SLOW_DEADLINE_S)
        return np.reshape([*values.values()], (2, 2)) if len(values) == 4 else None

    def _start_again(self) -> None:
        if self._link.read("HeroHp") == 0:
            self._await(lambda: self._alive("HeroHp"), LOADING_S, "the hero did not respawn.")
            self._pause(3)
        elif self._inside() and self._boss_is_dead() and not self._setup.save_file:
            note(_BOSS_IS_DEAD)
            self._await(self.fighting, PLAYERS_RELOAD_S, "the boss stayed dead.")
            return
        elif self._inside() or not self._alive("HeroHp"):
            self.reload()
        if not self._inside():
            self._enter()
        if not self.fighting():
            raise ResetFailedError("the fight did not start with both sides alive.")

    def _await_player(self, *, fresh: bool) -> None:
        """With no start condition, only the boss's moves tell the two sides of the fog apart."""
        self._keyboard.hold(())
        if self._has_fought and self._alive("HeroHp"):
            if self._boss_is_dead() and not self._setup.save_file:
                note(_BOSS_IS_DEAD)
            elif fresh or self._boss_is_dead():
                self.reload()
        self._has_fought = False
        note(WALK_IN.format(self._setup.boss))
        if not await_first_move(self._link, PLAYERS_RELOAD_S, self._speed):
            raise ResetFailedError("nobody entered the arena.")
        self._has_fought = True
        if fresh and (self._link.read("NpcHp") or 0) < (self._link.read("NpcMaxHp") or 0):
            raise ResetFailedError("the boss was already hurt.")

    def _enter(self) -> None:
        if (entrance := self._setup.profile.entrance) is None:
            note(WALK_IN.format(self._setup.boss))
            self._await(self._inside, PLAYERS_RELOAD_S, "nobody entered the arena.")
            return
        self.teleport(entrance.gate)
        self._link.turn(entrance.turn_mouse)
        self._pause(2)
        place = self._link.read_all(["HeroGlobalPosX", "HeroGlobalPosY"])
        if len(place) < 2 or math.dist([*place.values()], entrance.gate[:2]) > 2:
            raise ResetFailedError("the teleport to the fog gate did not take.")
        keys = [self._keyboard.key(action) for action in ("move_forward", "event_action")]
        self._link.tap(keys, 0.2 / self._speed, 0.2 / self._speed)
        failure = f"the hero did not pass {self._setup.boss}'s fog gate. --boss names another boss."
        self._await(self._inside, 8, failure)
        self._pause(1)
        self._tap_lock_on()

    def _lock_on(self) -> None:
        for _ in range(4):
            if self.locked_on() is not False:
                return
            self._tap_lock_on()
        raise ResetFailedError("the hero would not lock on. Check the lock_on key in the game.")

    def _tap_lock_on(self) -> None:
        self._link.tap([self._keyboard.key("lock_on")], 0.2 / self._speed)

    def _restore_save(self, folder: str, name: str) -> None:
        live = f"{folder}\\{LIVE_SAVE}"
        if not self._backed_up:
            backup = f"{live}.before-{datetime.now():%Y%m%d-%H%M%S}"
            self._copy(live, backup)
            self._backed_up = True
            note(f"Your save is backed up as {backup}.")
        self._copy(f"{folder}\\{name}", live)
        self._pause(2)

    def _copy(self, source: str, target: str) -> None:
        """Siphon joins arguments into a shell line unescaped, so paths travel only as base64."""

        def text(path: str) -> str:
            return (
                f"([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('{_base64(path)}')))"
            )

        paths = f"-LiteralPath {text(source)} -Destination {text(target)}"
        script = f"Copy-Item {paths} -Force -ErrorAction Stop"
        arguments = ["-NoProfile", "-EncodedCommand", _base64(script, "utf-16-le")]
        try:
            self._link.call("ExecuteCommand", command="powershell", args=arguments)
        except RefusedError as error:
            raise RanniError(f"Could not copy {source} to {target}. Check both paths.") from error

    def _inside(self) -> bool:
        start = self._setup.start
        return start is not None and start.holds(self._link.read_all(start.attributes))

    def _alive(self, attribute: str) -> bool:
        return (self._link.read(attribute) or 0) > 0

    def _boss_is_dead(self) -> bool:
        return all(self._link.read("NpcHp", SLOW_DEADLINE_S) == 0 for _ in range(2))

    def _pause(self, seconds: float) -> None:
        self._link.clock.sleep(seconds / self._speed)

    def _await(self, holds: Callable[[], bool], patience_s: float, failure: str) -> None:
        deadline_s = self._link.clock.now_s() + patience_s / self._speed
        while not holds():
            if self._link.clock.now_s() > deadline_s:
                raise ResetFailedError(failure)
            self._pause(0.25)


def _base64(text: str, encoding: str = "utf-8") -> str:
    return base64.b64encode(text.encode(encoding)).decode()
