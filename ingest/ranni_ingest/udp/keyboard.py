"""Real key presses, and a key that is listened for, through pynput."""

import sys
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import Any, Protocol

from ranni_datasets.errors import RanniError, import_extra


class Keyboard(Protocol):
    def press(self, key: str) -> None: ...

    def release(self, key: str) -> None: ...


class RealKeyboard:
    """Types into whichever window has the focus."""

    def __init__(self, names: Iterable[str]) -> None:
        self._keys = {name: _key(name) for name in names}
        self._controller = _pynput().Controller()

    def press(self, key: str) -> None:
        self._controller.press(self._keys[key])

    def release(self, key: str) -> None:
        self._controller.release(self._keys[key])


def listen_for(name: str, react: Callable[[], object]) -> Callable[[], None]:
    """Call `react` whenever that key comes up, in any window. Returns what stops this."""
    wanted = _key(name)

    def released(key: Any) -> None:
        if key == wanted:
            react()

    listener = _pynput().Listener(on_release=released)
    listener.start()
    listener.wait()
    return listener.stop


def _key(name: str) -> Any:
    keyboard = _pynput()
    if len(name) == 1:
        # On X11, a character with no keysym is only mailed to the window, and games ignore that.
        keysym = ord(name.lower()) if sys.platform == "linux" else None
        return keyboard.KeyCode(vk=keysym, char=name.lower())
    if name.lower() not in keyboard.Key.__members__:
        known = ", ".join(keyboard.Key.__members__)
        raise RanniError(f"There is no key {name!r}. Use one character, or one of: {known}.")
    return keyboard.Key[name.lower()]


def _pynput() -> Any:
    try:
        return import_extra("pynput.keyboard", "udp")
    except RanniError as error:
        if find_spec("pynput") is None:
            raise
        # It reports a missing display as a failed import.
        raise RanniError("Keys need a desktop. On Linux, set DISPLAY to the game's.") from error
