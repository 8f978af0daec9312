"""How calls reach a Siphon server: over gRPC, or directly if it is a simulation in this process."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

import grpc
from pysiphon.generated import siphon_service_pb2_grpc

from ranni_datasets.errors import RanniError
from ranni_ingest.clock import REAL_CLOCK, Clock

IN_PROCESS = "in-process"  # as in the host `in-process:1`, which is never looked up on a network
STREAM_DEADLINE_S = 3600
_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", 100 * 2**20),
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 500),
]


class Transport(Protocol):
    stub: Any  # with a gRPC stub's methods and errors
    clock: Clock  # that the server's time runs by

    def subscribe(self, method: str, request: Any, receive: Callable) -> Callable[[], None]:
        """Pass each message of a stream to `receive`, until the returned function is called."""
        ...

    def close(self) -> None: ...


in_process_servers: dict[str, Transport] = {}  # by host; each adds and removes itself


def connect(host: str) -> Transport:
    if not host.startswith(f"{IN_PROCESS}:"):
        return GrpcTransport(host)
    if host not in in_process_servers:
        raise RanniError(f"No stand-in runs at {host}. It exists only in the process that made it.")
    return in_process_servers[host]


class GrpcTransport:
    clock = REAL_CLOCK

    def __init__(self, host: str) -> None:
        self._channel = grpc.insecure_channel(host, options=_CHANNEL_OPTIONS)
        self.stub: Any = siphon_service_pb2_grpc.SiphonServiceStub(self._channel)

    def subscribe(self, method: str, request: Any, receive: Callable) -> Callable[[], None]:
        stopped = threading.Event()

        def listen() -> None:
            while not stopped.is_set():  # A stream that breaks is opened again.
                with suppress(grpc.RpcError, ValueError):
                    stream = getattr(self.stub, method)(request, timeout=STREAM_DEADLINE_S)
                    for message in stream:
                        if stopped.is_set():
                            stream.cancel()
                        receive(message)
                stopped.wait(0.2)

        threading.Thread(target=listen, daemon=True).start()
        return stopped.set

    def close(self) -> None:
        self._channel.close()
