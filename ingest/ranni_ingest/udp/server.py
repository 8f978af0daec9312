"""The game's side of the protocol: it presses keys, and says what they earned."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from socketserver import UDPServer
from typing import Any, NamedTuple

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note
from ranni_ingest.udp import protocol
from ranni_ingest.udp.keyboard import Keyboard, RealKeyboard
from ranni_ingest.udp.protocol import ACTION_PORT, DONE, ERR, GET, LOOPBACK, OK, RESET
from ranni_ingest.udp.settings import GameConfig, Press
from ranni_ingest.udp.trackers import Tracker

SHUTDOWN_POLL_S = 0.05


class Listening(NamedTuple):
    host: str  # for a client's --host
    reward_port: int | None


class Responder:
    def __init__(self, config: GameConfig, tracker: Tracker, keyboard: Keyboard) -> None:
        self._config, self._tracker, self._keyboard = config, tracker, keyboard
        self._tracking, self._typing = threading.Lock(), threading.Lock()
        self._last_fault = ""
        self.stopping = threading.Event()

    def answer(self, datagram: bytes, takes_actions: bool) -> bytes:
        if len(datagram) > protocol.MAX_REQUEST_BYTES:
            return ERR
        try:
            return self._answer(protocol.normalise(datagram), takes_actions)
        except Exception as error:  # A user's tracker may raise anything, as when a level loads.
            if (fault := f"{type(error).__name__}: {error}") != self._last_fault:
                note(f"Answered ERR, after {fault}")
            self._last_fault = fault
            return ERR

    def _answer(self, message: bytes, takes_actions: bool) -> bytes:
        if message == GET:
            with self._tracking:
                return protocol.format_reward(float(self._tracker.reward()))
        if message == RESET:
            for press in self._config.reset_keys:
                self._hold(press)
            with self._tracking:
                self._tracker.reset()
            return OK
        if not takes_actions or (action := protocol.parse_action(message)) is None:
            return ERR
        if 0 <= action < len(self._config.keys):
            self._hold(self._config.keys[action])
        return DONE

    def _hold(self, press: Press) -> None:
        with self._typing, ExitStack() as held:
            for key in press.keys:
                self._keyboard.press(key)
                held.callback(self._keyboard.release, key)
            self.stopping.wait(press.hold_ms / 1000)


class _Port(UDPServer):
    max_packet_size = 65_535

    def __init__(self, address: tuple[str, int], responder: Responder, actions: bool) -> None:
        self._responder, self._takes_actions = responder, actions
        super().__init__(address, lambda *_: None)  # type: ignore[arg-type]

    def finish_request(self, request: Any, client_address: Any) -> None:
        self.socket.sendto(self._responder.answer(request[0], self._takes_actions), client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A reply that cannot be sent is a lost datagram like any other."""


@contextmanager
def serve_game(
    config: GameConfig,
    tracker: Tracker,
    keyboard: Keyboard | None = None,
    *,
    port: int = ACTION_PORT,
    reward_port: int | None = None,
    bind: str = LOOPBACK,
) -> Iterator[Listening]:
    """Serve in the background until the block ends, which lets go of any key that is down.

    `port` serves everything. A `reward_port`, for split mode, serves only `GET` and `RESET`.
    Port 0 takes a free one.
    """
    names = [key for press in (*config.keys, *config.reset_keys) for key in press.keys]
    responder = Responder(config, tracker, RealKeyboard(names) if keyboard is None else keyboard)
    with ExitStack() as stack:
        port = _listen(stack.callback, (bind, port), responder, actions=True)
        if reward_port is not None:
            reward_port = _listen(stack.callback, (bind, reward_port), responder, actions=False)
        stack.callback(responder.stopping.set)
        yield Listening(f"{bind}:{port}", reward_port)


def _listen(
    at_exit: Callable, address: tuple[str, int], responder: Responder, actions: bool
) -> int:
    try:
        server = _Port(address, responder, actions)
    except OSError as error:
        raise RanniError(
            f"Cannot listen on {address[0]}:{address[1]} ({error.strerror}). Stop the other "
            "server, or choose another port."
        ) from error
    at_exit(server.server_close)
    threading.Thread(target=server.serve_forever, args=[SHUTDOWN_POLL_S], daemon=True).start()
    at_exit(server.shutdown)
    return int(server.server_address[1])
