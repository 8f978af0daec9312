"""Getting the hero into the fight. The game's state is checked after every stage."""

import base64
import cmath
from collections.abc import Callable
from datetime import datetime

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Entrance
from ranni_datasets.ui.console import note
from ranni_ingest.siphon.boss import await_first_move
from ranni_ingest.siphon.keyboard import Keyboard
from ranni_ingest.siphon.link import SLOW_DEADLINE_S, Link, RefusedError
from ranni_ingest.siphon.settings import Setup
from ranni_ingest.siphon.steering import Goal, ResetFailedError, Steering
from ranni_ingest.user_files import SENDABLE_KEYS

ATTEMPTS, LOCK_ON_TRIES = 3, 8
LOADING_S = 60
PLAYERS_RELOAD_S = 300
GATE_RANGE_M = 2
LIVE_SAVE = "ER0000.sl2"
WALK_IN = "The profile of {} has no entrance. Waiting for you to walk in and lock on."
_BOSS_IS_DEAD = "The boss is dead. Load a save from before the fight, or use --restore-save."
_POSITIONS = ("HeroLocalPosX", "HeroLocalPosY", "NpcGlobalPosX", "NpcGlobalPosY")  # all local


def missing_keys(setup: Setup) -> list[str]:
    """The actions that a reset needs and has no key for, and menu keys that Siphon lacks."""
    bound = {action for key, action in setup.bindings.items() if key in SENDABLE_KEYS}
    needed = ["move_forward", "move_back", "lock_on"]
    needed += ["event_action"] * (setup.profile.entrance is not None)
    menu_keys = {key.upper() for keys in setup.profile.menu_keys.values() for key in keys}
    return [action for action in needed if action not in bound] + sorted(menu_keys - SENDABLE_KEYS)


class Resets:
    """The pauses wait for the game's menus and animations, so they are divided by its `speed`."""

    def __init__(self, link: Link, setup: Setup, keyboard: Keyboard, speed: float) -> None:
        self._link, self._setup, self._keyboard, self._speed = link, setup, keyboard, speed
        self.steering = Steering(link, setup.profile, keyboard, speed)
        self._wait = self.steering.wait
        self._backed_up = self._has_fought = False

    def into_fight(self, *, fresh: bool) -> None:
        """A fight that is under way will do, unless a `fresh` one is wanted."""
        for attempt in range(1, ATTEMPTS + 1):
            try:
                self._keyboard.hold(())
                if self._setup.start is None:
                    self._await_player(fresh=fresh)
                elif fresh or attempt > 1 or not self.fighting():
                    return self._start_again(last_attempt=attempt == ATTEMPTS)
                return self.lock_on()
            except ResetFailedError as error:
                if attempt == ATTEMPTS:
                    raise RanniError(f"{ATTEMPTS} resets failed. The last time, {error}") from error
                note(f"Trying the reset again: {error}")
                self.steering.forget_sensitivity()
        return None

    def fighting(self) -> bool:
        # The target is read only past the fog: before one exists, the server would hang on it.
        return self._inside() and self._alive("HeroHp") and not self._boss_is_dead()

    def reload(self) -> None:
        """Quit to the title, restore the save if that is allowed, and continue."""
        self._quit()
        self._load()

    def leave(self) -> None:
        """Quit to the title, where nothing can happen, from a save in which the boss lives."""
        self._keyboard.hold(())
        if not self._alive("HeroHp"):
            self._await(lambda: self._alive("HeroHp"), LOADING_S, "the hero did not respawn.")
            self._wait(3)
        elif not self._setup.save_file and self._inside() and self._boss_is_dead():
            self.into_fight(fresh=True)
        self._quit()

    def _quit(self) -> None:
        self._keyboard.hold(())
        for key in self._setup.profile.menu_keys["quit"]:
            self._link.tap([key], 0.05 / self._speed)
            self._wait(0.3)
        self._await(lambda: not self._alive("HeroMaxHp"), 20, "the game did not quit to the title.")

    def locked_on(self) -> bool | None:
        """None if the hero would not move. A good read of the target proves nothing."""
        return self.steering.locked_on(self.to_boss)

    def lock_on(self, to_boss: Goal | None = None) -> None:
        to_boss = to_boss or self.to_boss
        for tried in range(LOCK_ON_TRIES):
            if (locked := self.steering.locked_on(to_boss)) is None:
                note("The hero would not move, so lock-on was not checked.")
            if locked is not False:
                return
            if tried and tried % 2 == 0:  # A boss that pushes the hero can spoil the measurement.
                self.steering.forget_sensitivity()
            self.steering.face(to_boss, in_arena=True)
            self.tap_lock_on()
        raise ResetFailedError("the hero would not lock on. Check the lock_on key in the game.")

    def tap_lock_on(self) -> None:
        self._link.tap([self._keyboard.key("lock_on")], 0.2 / self._speed)
        self._wait(0.1)

    def to_boss(self) -> complex:
        """The median of three reads, as one can be of another character."""
        reads = [self._link.read_all(_POSITIONS, SLOW_DEADLINE_S).values() for _ in range(3)]
        ways = [complex(x - a, y - b) for a, b, x, y in (read for read in reads if len(read) == 4)]
        if not ways:
            raise ResetFailedError("the boss's position could not be read.")
        return sorted(ways, key=abs)[len(ways) // 2]

    def _start_again(self, *, last_attempt: bool) -> None:
        """A hero who dies after winning respawns with no fog gate, and only a save restores it."""
        if (hp := self._link.read("HeroHp")) is None:
            self._load()
        elif hp <= 0:
            self._await(lambda: self._alive("HeroHp"), LOADING_S, "the hero did not respawn.")
            self._wait(3)
        elif self._inside() and not self._setup.save_file and self._boss_is_dead():
            note(_BOSS_IS_DEAD)
            self._await(self.fighting, PLAYERS_RELOAD_S, "the boss stayed dead.")
        elif self._inside() or (last_attempt and self._setup.save_file):
            self.reload()
        if self._inside():
            self.lock_on()
        else:
            self._enter()
        if not self.fighting():
            raise ResetFailedError("the fight did not start with both sides alive.")

    def _load(self) -> None:
        """With no hero, the game is on its way to the title, or is loading after a death."""
        self._wait(17)
        if not self._alive("HeroMaxHp"):
            if self._setup.save_file:
                self._restore_save(*self._setup.save_file)
            for key in self._setup.profile.menu_keys["load"]:
                self._link.tap([key], 0.2 / self._speed)
                self._wait(1)
        self._await(lambda: self._alive("HeroMaxHp"), LOADING_S, "the save did not load.")
        self._wait(3)

    def _await_player(self, *, fresh: bool) -> None:
        """With no start condition, only the boss's moves tell the two sides of the fog apart."""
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
        entrance = self._setup.profile.entrance
        if entrance is None or "event_action" in missing_keys(self._setup):
            no_key = "No key is bound to event_action. Waiting for you to walk in and lock on."
            note(no_key if entrance else WALK_IN.format(self._setup.boss))
            self._await(self._inside, PLAYERS_RELOAD_S, "nobody entered the arena.")
            self._wait(3)
            return self.lock_on()
        way_in = self._cross_fog(entrance)

        def to_boss() -> complex:  # Until the hero has locked on, there is no target to read.
            return complex(*entrance.boss_start) - self.steering.place()

        self.steering.turn(cmath.phase(to_boss() / way_in))
        self.tap_lock_on()
        return None if self.steering.ignores_mouse(to_boss) else self.lock_on(to_boss)

    def _cross_fog(self, entrance: Entrance) -> complex:
        """Returns the direction in which the camera is left."""
        way_in = complex(*entrance.hero_start) - complex(*entrance.gate[:2])
        self.steering.leave_arena()
        self._go_to(entrance.gate)
        self.steering.face(lambda: way_in, in_arena=False)
        self._go_to(entrance.gate)
        keys = [self._keyboard.key(action) for action in ("move_forward", "event_action")]
        self._link.tap(keys, 0.2 / self._speed, 0.2 / self._speed)
        failure = f"the hero did not pass {self._setup.boss}'s fog gate. --boss names another boss."
        self._await(self._inside, 8, failure)
        self._await(self._stands_still, 8, "the hero did not stop inside the fog gate.")
        return way_in

    def _go_to(self, gate: tuple[float, float, float]) -> None:
        self._wait(0.3)  # for the last run to end
        self.steering.teleport(gate)
        self._wait(0.5)
        if abs(self.steering.place() - complex(*gate[:2])) > GATE_RANGE_M:
            raise ResetFailedError("the teleport to the fog gate did not take.")

    def _stands_still(self) -> bool:
        before = self.steering.place()
        self._wait(0.1)
        return abs(self.steering.place() - before) < 0.01

    def _restore_save(self, folder: str, name: str) -> None:
        live = f"{folder}\\{LIVE_SAVE}"
        if not self._backed_up:
            backup = f"{live}.before-{datetime.now():%Y%m%d-%H%M%S}"
            self._copy(live, backup)
            self._backed_up = True
            note(f"Your save is backed up as {backup}.")
        self._copy(f"{folder}\\{name}", live)
        self._wait(2)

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
        """The target can be another character for a moment, so it must stay dead."""
        for _ in range(4):
            if self._link.read("NpcHp", SLOW_DEADLINE_S) != 0:
                return False
            self._wait(0.15)
        return True

    def _await(self, holds: Callable[[], bool], patience_s: float, failure: str) -> None:
        deadline_s = self._link.clock.now_s() + patience_s / self._speed
        while not holds():
            if self._link.clock.now_s() > deadline_s:
                raise ResetFailedError(failure)
            self._wait(0.1)


def _base64(text: str, encoding: str = "utf-8") -> str:
    return base64.b64encode(text.encode(encoding)).decode()
