"""The game's own key bindings, its camera and its pause menu."""

from ranni_rl.stand_in.game.geometry import FPS, in_cone, turned, unit, wrapped
from ranni_rl.stand_in.game.hero import Command, Intent

MOVE_KEYS = {"W": 1, "S": -1, "A": 1j, "D": -1j}  # relative to the camera
DODGE_KEYS = frozenset({"LEFT_SHIFT", "BUTTON5"})
COMMAND_KEYS: dict[str, Command] = {"P": "light", "LEFT": "light", "L": "heavy", "R": "flask"}
HEAVY_KEY, LOCK_ON_KEY, INTERACT_KEY, CROUCH_KEY = "L", "B", "E", "C"
CONFIRM_KEYS = ("E", "ENTER")
SPRINT_AFTER_S = 0.39  # In the recordings a press of three steps rolls, and one of four does not.

# Invented.
RADIANS_PER_COUNT = 0.002  # of the mouse, at a sensitivity of 1
VIEW_DEG, LOCK_ON_RANGE, CAMERA_FOLLOW_DEG_S = 90, 45, 360
MENU_ENTRIES, SYSTEM_TABS = 7, 6  # System is the last entry, and Quit is its last tab


class Keys:
    def __init__(self) -> None:
        self.down: dict[str, int] = {}  # each key, and the frame at which it went down

    def is_tap(self, key: str, frame: int) -> bool:
        return frame - self.down[key] < SPRINT_AFTER_S * FPS

    def intent(self, camera_heading: float, frame: int) -> Intent:
        way, sprint = 0j, False
        for key in self.down:
            way += MOVE_KEYS.get(key, 0)
            sprint |= key in DODGE_KEYS and not self.is_tap(key, frame)
        return Intent(way and way / abs(way) * unit(camera_heading), sprint, HEAVY_KEY in self.down)


class Camera:
    def __init__(self, heading: float) -> None:
        self.heading, self.locked_on = heading, False

    def turn(self, counts: float) -> None:
        """Positive is to the right. A locked camera ignores the mouse."""
        if not self.locked_on:
            self.heading = wrapped(self.heading - counts * RADIANS_PER_COUNT)

    def press_lock_on(self, to_target: complex | None, hero_heading: float) -> None:
        """With nothing in view to lock on to, the camera goes behind the hero."""
        if self.locked_on:
            self.locked_on = False
        elif to_target and abs(to_target) <= LOCK_ON_RANGE and self.sees(to_target):
            self.locked_on = True
        else:
            self.heading = hero_heading

    def sees(self, offset: complex) -> bool:
        return in_cone(offset, self.heading, VIEW_DEG)

    def follow(self, to_target: complex) -> None:
        self.heading = turned(self.heading, to_target, CAMERA_FOLLOW_DEG_S)


class Menu:
    """The pause menu, which does not pause. `page` is None while it is closed."""

    def __init__(self) -> None:
        self.page: str | None = None
        self._cursor = 0

    def press(self, key: str) -> bool:
        """Returns whether that quit the game."""
        page, cursor = self.page, self._cursor
        if key == "ESC":
            self._open(None if page else "main")
        elif key not in CONFIRM_KEYS:
            self._move_cursor(key)
        elif page == "main":
            self._open("system" if cursor == MENU_ENTRIES - 1 else "equipment")
        elif page == "system" and cursor == SYSTEM_TABS - 1:
            self._open("quit?")
        elif page == "quit?":
            self._open(None if cursor else "system")
            return cursor == 1
        return False

    def _open(self, page: str | None) -> None:
        self.page, self._cursor = page, 0

    def _move_cursor(self, key: str) -> None:
        back, forward, count = {
            "main": ("UP_ARROW", "DOWN_ARROW", MENU_ENTRIES),
            "system": ("Z", "X", SYSTEM_TABS),
            "quit?": ("LEFT_ARROW", "RIGHT_ARROW", 2),
        }.get(self.page or "", ("", "", 1))
        self._cursor = (self._cursor + (key == forward) - (key == back)) % count
