"""Reading keybinds files and animation vocabularies, both JSON."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Profile
from ranni_datasets.util.files import read_json

MOUSE_BUTTONS = {"LEFT", "RIGHT", "MIDDLE", "BUTTON4", "BUTTON5"}
_NAVIGATION = {"INSERT", "DELETE", "HOME", "END", "PAGE_UP", "PAGE_DOWN"}
KEYS = {
    *"ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789",
    *(f"F{number}" for number in range(1, 13)),
    *(f"KEYPAD_{key}" for key in (*range(10), "STAR", "PLUS", "MINUS", "PERIOD")),
    *(f"{side}_ARROW" for side in ("UP", "DOWN", "LEFT", "RIGHT")),
    *(f"{side}_{key}" for side in ("LEFT", "RIGHT") for key in ("SHIFT", "CTRL", "ALT", "BRACKET")),
    *("ESC", "BACKSPACE", "TAB", "ENTER", "SPACE", "CAPSLOCK", "NUMLOCK", "SCROLLLOCK", "MINUS"),
    *("EQUALS", "SEMICOLON", "APOSTROPHE", "GRAVE", "BACKSLASH", "COMMA", "PERIOD", "SLASH"),
    *_NAVIGATION,
}
SENDABLE_KEYS = KEYS - _NAVIGATION - {"RIGHT_CTRL", "RIGHT_ALT"}  # Siphon only logs the others.
ARROWS = {side: f"{side}_ARROW" for side in ("UP", "DOWN", "LEFT", "RIGHT")}  # as Siphon logs them


def read_keybinds(path: Path) -> dict[str, str]:
    """Key or mouse button to action, from version 1 or 2. LEFT and RIGHT are mouse buttons."""
    match read_json(path):
        case {"keybinds": dict(keybinds)}:
            pairs = list(keybinds.items())
        case {"actions": dict(actions)} if all(isinstance(x, dict) for x in actions.values()):
            pairs = [
                (_arrow(name) if device == "key" else name, action)
                for action, binding in actions.items()
                for device in ("key", "mouse")
                if (name := binding.get(device)) not in (None, "")
            ]
        case _:
            pairs = []
    if not pairs:
        raise RanniError(f'{path} binds no key. It needs "keybinds" (version 1) or "actions" (2).')
    return _checked_bindings(pairs, path)


def profile_bindings(profile: Profile) -> dict[str, str]:
    return _checked_bindings(profile.keybinds.items(), "The profile's keybinds")


def _checked_bindings(pairs: Iterable[tuple[Any, Any]], origin: object) -> dict[str, str]:
    bindings: dict[str, str] = {}
    for written, action in pairs:
        name = str(written).strip().upper()
        name = name if name in MOUSE_BUTTONS else _arrow(name)
        is_key = name in KEYS | MOUSE_BUTTONS or name.startswith("UNKNOWN_")
        if not (is_key and isinstance(action, str)):
            raise RanniError(
                f"{origin}: cannot bind {written!r} to {action!r}. Bind one of Siphon's key names, "
                "such as W, LEFT_SHIFT or BUTTON5, to the name of an action."
            )
        if bindings.setdefault(name, action.strip()) != action.strip():
            raise RanniError(
                f"{origin}: {name} is bound to both {bindings[name]} and {action}. Keep one."
            )
    return bindings


def read_vocabulary(path: Path) -> dict[int, int]:
    """Index to boss animation id, from an `anim_vocab.json`."""
    match read_json(path):
        case {"vocab": dict(vocab)} if all(str(index).isdecimal() for index in vocab.values()):
            known = {int(index): id.strip() for id, index in vocab.items() if int(index) != 0}
            distinct = len({*map(int, vocab.values())}) == len(vocab)
            if distinct and all(id.isdecimal() for id in known.values()):
                return {index: int(id) for index, id in known.items()}
    raise RanniError(f'{path} needs a "vocab" that maps each animation id to its own whole number.')


def _arrow(name: object) -> str:
    return ARROWS.get(str(name).strip().upper(), str(name))
