"""The client's side of the protocol, made safe against lost, late and repeated datagrams.

Nothing in a reply says what it answers, so each request is sent from a port of its own. Neither
an action nor `GET` can be repeated without effect, so what cannot be known is reported as unknown.
"""

import select
import socket
from collections import Counter, deque
from time import monotonic
from typing import Any, NamedTuple

from ranni_datasets.errors import RanniError
from ranni_ingest.hosts import split_host
from ranni_ingest.udp.protocol import (
    DEFAULT_HOST,
    DONE,
    GET,
    MAX_REQUEST_BYTES,
    OK,
    RESET,
    normalise,
    parse_reward,
)

TIMEOUT_S = 1.0
MAX_FAILURES = 8  # in a row, of one kind of request
HELD_PORTS = 64  # old ports stay bound, so that a late reply cannot reach a new request
SILENT_MARGIN_S = 0.02  # for a server that never says when it has let go of the key
ACTION = b"an action"


class DeadServerError(RanniError):
    """The game's server is not there, or does not answer as the protocol says."""


class _Unanswered(NamedTuple):
    port: socket.socket
    kind: bytes
    step: int


class UdpClient:
    """With a `reward_port`, this is split mode: `GET` and `RESET` go there."""

    def __init__(
        self, host: str = DEFAULT_HOST, reward_port: int | None = None, timeout_s: float = TIMEOUT_S
    ) -> None:
        name, port = split_host(host, DEFAULT_HOST)
        try:
            address = socket.gethostbyname(name)
        except (OSError, UnicodeError) as error:
            raise DeadServerError(f"The host {name} has no IPv4 address. Check --host.") from error
        self._addresses = dict.fromkeys([GET, RESET], (address, reward_port or port))
        self._addresses[ACTION] = address, port
        self._timeout_s = timeout_s
        self._acknowledges = reward_port is None  # In split mode, that remains to be seen.
        self._answered: deque[socket.socket] = deque()
        self._unanswered: deque[_Unanswered] = deque()
        self._failures: Counter[bytes] = Counter()
        self._step = 0
        self._doubted_steps: set[int] = set()

    def reset(self) -> None:
        while self._ask(RESET, RESET, self._timeout_s) is None:
            pass
        self._discard_reward()  # Undertale RL's first reward pays for merely being in a room.
        self._collect_late_replies()

    def act(self, action: int, hold_s: float) -> bool:
        """Begin a step, and wait for its key to come up. False if it may not have been pressed."""
        self._doubted_steps.discard(self._step)
        self._step += 1
        patience_s = hold_s + (self._timeout_s if self._acknowledges else SILENT_MARGIN_S)
        done = self._ask(ACTION, b"%d" % action, patience_s) is not None
        self._acknowledges |= done
        return done or not self._acknowledges

    def reward(self) -> float | None:
        """End the step. None if its reward was lost, or may be another step's."""
        if (reward := self._ask(GET, GET, self._timeout_s)) is None:
            self._discard_reward()  # If the request was lost, the next step would be paid this too.
        self._collect_late_replies()
        return None if self._step in self._doubted_steps else reward

    def close(self) -> None:
        for port in (*self._answered, *(request.port for request in self._unanswered)):
            port.close()
        self._answered.clear()
        self._unanswered.clear()

    def _discard_reward(self) -> None:
        while self._ask(GET, GET, self._timeout_s) is None:
            pass

    def _ask(self, kind: bytes, message: bytes, patience_s: float) -> Any:
        """The answer, or None if none of the right kind came in time."""
        port = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            port.connect(self._addresses[kind])  # Only that sender is heard.
            port.send(message)
            answer, heard = _await_answer(port, kind, patience_s)
        except OSError as error:
            port.close()
            raise self._dead(kind, f"cannot be reached ({error.strerror})") from error
        if answer is not None:
            self._failures[kind] = 0
            self._retire(port)
            return answer
        self._unanswered.append(_Unanswered(port, kind, self._step))
        if len(self._unanswered) > HELD_PORTS:
            self._unanswered.popleft().port.close()
        self._failures[kind] += kind != ACTION or self._acknowledges
        if self._failures[kind] >= MAX_FAILURES:
            fault = f"gave {heard[:32]!r} for" if heard else "did not answer"
            raise self._dead(kind, f"{fault} {kind.decode()}, {MAX_FAILURES} times in a row")
        return None

    def _collect_late_replies(self) -> None:
        """Collect late replies. The server may have acted on those requests in the wrong step."""
        waiting = {request.port: request for request in self._unanswered}
        for port in select.select(waiting, [], [], 0)[0] if waiting else ():
            self._unanswered.remove(request := waiting[port])
            try:
                answer = _answer(request.kind, port.recv(MAX_REQUEST_BYTES))
            except OSError as error:
                raise self._dead(request.kind, f"cannot be reached ({error.strerror})") from error
            finally:
                self._retire(port)
            self._acknowledges |= request.kind == ACTION and answer is not None
            if answer:  # A reward of 0 took nothing from any step.
                # It may have reached the server during this step, or just after this step's GET.
                self._doubted_steps |= {self._step, self._step + 1} - {request.step}

    def _retire(self, port: socket.socket) -> None:
        self._answered.append(port)
        if len(self._answered) > HELD_PORTS:
            self._answered.popleft().close()

    def _dead(self, kind: bytes, fault: str) -> DeadServerError:
        return DeadServerError(
            f"The game's server at {'{}:{}'.format(*self._addresses[kind])} {fault}. Start "
            "`ingest udp-server` beside the game, and check the ports and the firewall."
        )


def _await_answer(port: socket.socket, kind: bytes, patience_s: float) -> tuple[Any, bytes]:
    """The answer or None, and the last datagram."""
    deadline_s, answer, heard = monotonic() + patience_s, None, b""
    while answer is None and (left_s := deadline_s - monotonic()) > 0:
        port.settimeout(left_s)
        try:
            heard = port.recv(MAX_REQUEST_BYTES)
        except TimeoutError:
            break
        answer = _answer(kind, heard)
    return answer, heard


def _answer(kind: bytes, datagram: bytes) -> Any:
    if kind == GET:
        return parse_reward(normalise(datagram))
    return normalise(datagram) == (OK if kind == RESET else DONE) or None
