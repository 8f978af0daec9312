"""Siphon's calls, each with a deadline and a checked reply. pysiphon's own client has neither."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import grpc
from pysiphon.generated import siphon_service_pb2

from ranni_datasets.errors import RanniError
from ranni_ingest.siphon.transport import connect

if TYPE_CHECKING:
    from ranni_ingest.siphon.settings import MemoryMap

messages: Any = siphon_service_pb2  # generated, and so untyped

CALL_DEADLINE_S = 0.8
INPUT_DEADLINE_S = 2  # The server takes a second to bring the game to the front.
FOCUS_S = 0.98  # An input call that is this late has done that.
SLOW_DEADLINE_S = 15
MAX_FLOAT = 1e7  # A larger one, or NaN, came through a stale pointer.
STAND_IN_MARK = "Project Ranni stand-in"  # in its status, so that its episodes say `simulated`


class NoAnswerError(RanniError):
    """The server is down, or is stuck."""


class RefusedError(RanniError):
    """The server answered that it could not."""


class OldServerError(RanniError):
    """The server lacks what recordings and resets need."""


class Link:
    """Whatever waits for the game, or times it, must use this link's `clock`."""

    def __init__(self, host: str) -> None:
        self.host = host
        self._types: dict[str, str] = {}
        self.focus_taken_s = deque[float](maxlen=2)  # when the game was last pulled to the front
        self._connect()

    def _connect(self) -> None:
        self.transport = connect(self.host)
        self.stub, self.clock = self.transport.stub, self.transport.clock

    def close(self) -> None:
        self.transport.close()

    @contextmanager
    def errors(self, method: str) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            # Ctrl-C inside gRPC can leave the channel locked, and the video's download would hang.
            self._connect()
            raise
        except grpc.RpcError as error:
            failure: Any = error
            if failure.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                raise NoAnswerError(
                    f"Siphon at {self.host} did not answer {method} in time. It waits for a "
                    "target at its first read of one: lock on to the boss, or restart it."
                ) from error
            if failure.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
                raise NoAnswerError(
                    f"No Siphon server answers at {self.host}. Start it, or `rl serve` to "
                    "rehearse, and check --host and the firewall."
                ) from error
            raise RefusedError(f"Siphon refused {method}: {failure.details()}") from error

    def send(self, method: str, request: Any, deadline_s: float) -> Any:
        with self.errors(method):
            return getattr(self.stub, method)(request, timeout=deadline_s)

    def call(self, method: str, deadline_s: float = SLOW_DEADLINE_S, **fields: Any) -> Any:
        reply = self.send(method, getattr(messages, f"{method}Request")(**fields), deadline_s)
        if not reply.success:
            raise RefusedError(f"Siphon refused {method}: {reply.message.rstrip('.')}.")
        return reply

    def initialise(self, memory: MemoryMap, *, keys: bool, frames: bool) -> bool:
        """Set up what is wanted, in the server's order. Returns whether it is our stand-in."""
        status = self.call("GetServerStatus", 5)
        self._check_build()
        self._types = {name: attribute.type for name, attribute in memory.attributes.items()}
        process = memory.process_info
        self.call(
            "SetProcessConfig",
            process_name=process.name,
            process_window_name=process.window_name,
            attributes=[{"name": name, **x.model_dump()} for name, x in memory.attributes.items()],
        )
        try:
            self.call("InitializeMemory")
        except RefusedError as error:
            raise RefusedError(
                f"{error} Start {process.name} offline, and Siphon as Administrator."
            ) from error
        if keys:
            self.call("InitializeInput", window_name=process.window_name)
        if frames and not status.capture_initialized:  # A second time could crash the server.
            self.call("InitializeCapture", window_name=process.window_name)
        return STAND_IN_MARK in status.message

    def _check_build(self) -> None:
        """Siphon reports no version, and accepts keys that it lacks. But v1.2.0 has no stream."""
        request = messages.StreamFramesRequest(format="jpeg", quality=1)
        frames = self.stub.StreamFrames(request, timeout=CALL_DEADLINE_S * 5)
        try:
            next(frames, None)
        except grpc.RpcError as error:
            failure: Any = error
            if failure.code() == grpc.StatusCode.UNIMPLEMENTED:
                raise OldServerError(
                    f"The Siphon at {self.host} is v1.2.0 or older, which has no arrow keys and no "
                    "frame stream. Build Siphon's main branch, at commit 6ad5bdf or later."
                ) from error
        finally:
            frames.cancel()

    def await_server(self, patience_s: float) -> None:
        try:
            request = messages.GetServerStatusRequest()
            self.stub.GetServerStatus(request, timeout=patience_s, wait_for_ready=True)
        except grpc.RpcError as error:
            raise NoAnswerError(
                f"Siphon at {self.host} has not answered for {patience_s:g} s. Restart it."
            ) from error

    def defines(self, name: str) -> bool:
        return name in self._types

    def read(self, name: str, deadline_s: float = CALL_DEADLINE_S) -> float | None:
        """None if the game has no such value at the moment."""
        reply = self.send("GetAttribute", messages.GetSiphonRequest(attributeName=name), deadline_s)
        field = reply.WhichOneof("value")
        if not reply.success or field in (None, "array_value"):
            return None
        value = getattr(reply, field)
        return value if field != "float_value" or abs(value) < MAX_FLOAT else None

    def read_all(
        self, names: Iterable[str], deadline_s: float = CALL_DEADLINE_S
    ) -> dict[str, float]:
        """In order, leaving out those that fail. Under the server's mutex, futures gain nothing."""
        return {name: x for name in names if (x := self.read(name, deadline_s)) is not None}

    def write(self, name: str, value: float) -> None:
        # A value of any other type than the configured one would be written as 0.
        kind = {"int": int, "float": float, "bool": bool}.get(self._types.get(name, ""))
        if kind is None:
            raise RanniError(
                f"Cannot write {name}. Add it to the Siphon TOML, as a number or bool."
            )
        fields = {"attributeName": name, f"{kind.__name__}_value": kind(value)}
        reply = self.send("SetAttribute", messages.SetSiphonRequest(**fields), CALL_DEADLINE_S)
        if not reply.success:
            raise RefusedError(f"Siphon could not write {name}: {reply.message}")

    def toggle(self, key: str, down: bool) -> None:
        self._send_input("InputKeyToggle", 0, key=key, toggle=down)

    def tap(self, keys: Sequence[str], hold_s: float, gap_s: float = 0) -> None:
        takes_s = hold_s + 2 * (len(keys) - 1) * gap_s
        hold_ms, delay_ms = round(1000 * hold_s), round(1000 * gap_s)
        self._send_input(
            "InputKeyTap", takes_s, keys=list(keys), hold_ms=hold_ms, delay_ms=delay_ms
        )

    def turn(self, mouse_x: int) -> None:
        self._send_input("MoveMouse", 0, delta_x=mouse_x, delta_y=0, steps=1)

    def _send_input(self, method: str, takes_s: float, **fields: Any) -> None:
        started_s = self.clock.now_s()
        self.call(method, INPUT_DEADLINE_S + takes_s, **fields)
        if self.clock.now_s() - started_s - takes_s > FOCUS_S:
            self.focus_taken_s.append(self.clock.now_s())
