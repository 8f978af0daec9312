"""Holding keys in the game, and making sure that they come up again.

The server releases nothing when a client goes. So a second process waits for this one to end,
and releases the keys if it was killed before it could.
"""

import subprocess
import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import is_dodge
from ranni_ingest.siphon.link import Link, NoAnswerError, RefusedError
from ranni_ingest.user_files import SENDABLE_KEYS

_WATCHER = """\
import sys
if not sys.stdin.read():
    from ranni_ingest.siphon.keyboard import Link, release
    release(Link(sys.argv[1]), sys.argv[2:])
"""


def key_for(action: str, bindings: Mapping[str, str]) -> str:
    """`dodge` stands for whatever the bindings call it. Siphon can hold no mouse button."""
    for key, bound in bindings.items():
        if key in SENDABLE_KEYS and (is_dodge(bound) if action == "dodge" else bound == action):
            return key
    raise RanniError(
        f"No key that Siphon can hold is bound to {action}. Bind one on the keyboard, in the "
        "game and in the file that --keybinds names."
    )


def release(link: Link, keys: Iterable[str]) -> bool:
    """Whether the server was there to be told."""
    try:
        for key in keys:
            with suppress(RefusedError):
                link.toggle(key, False)
    except NoAnswerError:
        return False
    return True


def _start_watcher(host: str, keys: Iterable[str]) -> subprocess.Popen:
    """Out of reach of Ctrl-C and of the terminal's closing: in its own session, or console."""
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _WATCHER, host, *keys],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


class Keyboard:
    def __init__(self, link: Link, bindings: Mapping[str, str], actions: Iterable[str]) -> None:
        self._link, self._bindings = link, bindings
        self._bound = [key for key in bindings if key in SENDABLE_KEYS]
        self._keys = {action: key_for(action, bindings) for action in actions}
        self.held: set[str] = set()
        self._unsure: set[str] = set()  # A call that timed out may still have arrived.
        # A game on a virtual clock is in this process, and ends with it.
        self._watcher = None if link.clock.virtual else _start_watcher(link.host, self._bound)
        release(link, self._bound)

    def key(self, action: str) -> str:
        return self._keys.get(action) or key_for(action, self._bindings)

    def hold(self, actions: Collection[str]) -> None:
        """Press these and release the rest. Dodge goes last, as a roll goes the way held."""
        changed = (self.held ^ {*actions}) | self._unsure
        for action in sorted(changed, key=lambda action: (action == "dodge", action)):
            self._unsure.add(action)
            self._link.toggle(self.key(action), action in actions)
            self._unsure.discard(action)
            self.held = self.held | {action} if action in actions else self.held - {action}

    def close(self) -> bool:
        held = [self.key(action) for action in self.held | self._unsure]
        released = release(self._link, dict.fromkeys([*held, *self._bound]))
        if self._watcher:
            self._watcher.communicate(b"done")
        return released
