"""The two ways to the service: gRPC on loopback, and direct calls on the virtual clock."""

import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn

import grpc

from ranni_datasets.errors import RanniError
from ranni_ingest.clock import Clock
from ranni_ingest.siphon.link import messages
from ranni_ingest.siphon.transport import IN_PROCESS, in_process_servers
from ranni_rl.stand_in.clocks import Stop, VirtualClock
from ranni_rl.stand_in.service import METHODS, Service

NETWORK_S = 0.0004  # what a call on loopback was measured to take
_OPTIONS = [("grpc.so_reuseport", 0), ("grpc.max_send_message_length", 100 * 2**20)]
_numbers = itertools.cycle(range(1, 2**16))


class GrpcEndpoint:
    def __init__(self, service: Service, port: int) -> None:
        self._service, self.port = service, port

    @property
    def host(self) -> str:
        return f"127.0.0.1:{self.port}"

    def listen(self) -> None:
        self._server = grpc.server(ThreadPoolExecutor(16), [self._handlers()], options=_OPTIONS)
        try:
            self.port = self._server.add_insecure_port(self.host)
        except RuntimeError as error:
            raise RanniError(f"Port {self.port} is in use. Choose another with --port.") from error
        self._server.start()

    def drop_connections(self) -> None:
        self._server.stop(None).wait()

    shut_down = drop_connections

    def _handlers(self) -> Any:
        table = {}
        for name, method in METHODS.items():
            request, reply = (
                getattr(messages, x.name) for x in (method.input_type, method.output_type)
            )
            codec = request.FromString, reply.SerializeToString
            table[name] = (
                grpc.unary_stream_rpc_method_handler(getattr(self._service, name), *codec)
                if method.server_streaming
                else grpc.unary_unary_rpc_method_handler(
                    partial(self._service.answer, name), *codec
                )
            )
        service = messages.DESCRIPTOR.services_by_name["SiphonService"]
        return grpc.method_handlers_generic_handler(service.full_name, table)


class _CallError(grpc.RpcError):
    def __init__(self, code: grpc.StatusCode, details: str) -> None:
        self.code, self.details = (lambda: code), (lambda: details)


class _Call:
    """A direct call: gRPC's context to the service, and its stream of replies to the client."""

    def __init__(self, clock: Clock, timeout_s: float | None) -> None:
        self._clock, self._ends_s = clock, clock.now_s() + (timeout_s or math.inf)
        self.replies: Any = None

    def time_remaining(self) -> float:
        return max(self._ends_s - self._clock.now_s(), 0)

    def is_active(self) -> bool:
        return self.time_remaining() > 0

    def abort(self, code: grpc.StatusCode, details: str) -> NoReturn:
        raise _CallError(code, details)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self.replies)

    def cancel(self) -> None:
        self.replies.close()


class DirectEndpoint:
    """Also the client's transport. Each call costs virtual time, and may miss its deadline."""

    def __init__(self, service: Service, clock: VirtualClock, speed: float) -> None:
        self._service, self._clock, self._network_s = service, clock, NETWORK_S / speed
        self.clock: Clock = clock
        self.port, self._listening = next(_numbers), False
        self.host = f"{IN_PROCESS}:{self.port}"
        self.stub: Any = SimpleNamespace(**{name: partial(self._call, name) for name in METHODS})
        in_process_servers[self.host] = self

    def listen(self) -> None:
        self._listening = True

    def drop_connections(self) -> None:
        self._listening = False

    def shut_down(self) -> None:
        self._listening = False
        in_process_servers.pop(self.host, None)

    def subscribe(self, method: str, request: Any, receive: Callable) -> Stop:
        def deliver() -> None:
            with suppress(_CallError):
                if self._listening:
                    receive(self._service.stream_frame(request, _Call(self.clock, None)))

        return self._clock.repeat(self._service.frame_period_s, deliver)

    def close(self) -> None:
        """A client has gone. There is no channel to close."""

    def _call(
        self, name: str, request: Any, timeout: float | None = None, wait_for_ready: bool = False
    ) -> Any:
        call = _Call(self.clock, timeout)
        self.clock.sleep(self._network_s)
        while wait_for_ready and not self._listening and call.is_active():
            self.clock.sleep(0.1)
        if not self._listening:
            call.abort(grpc.StatusCode.UNAVAILABLE, "Connection refused")
        if METHODS[name].server_streaming:
            call.replies = getattr(self._service, name)(request, call)
            return call
        reply = self._service.answer(name, request, call)
        if not call.is_active():
            call.abort(grpc.StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded")
        return reply
