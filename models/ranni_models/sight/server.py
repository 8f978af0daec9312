"""The foresight model behind upstream's protocol: embeddings in, the next one out, as float32."""

from pathlib import Path
from socketserver import UDPServer
from typing import Any

import numpy as np

from ranni_datasets.errors import RanniError
from ranni_models.sight.foresight import Foresight

CONTEXT_STEPS = 30
WIRE_FLOAT = np.dtype("<f4")


class ForesightServer(UDPServer):
    """Bound when it is made. `serve_forever` answers until `shutdown`."""

    max_packet_size = 65_535

    def __init__(
        self, model: Foresight | Path | str, port: int = 5007, bind: str = "127.0.0.1"
    ) -> None:
        self._model = Foresight.load(model)
        self._shape = CONTEXT_STEPS, self._model.card.embedding_width
        self._request_bytes = self._shape[0] * self._shape[1] * WIRE_FLOAT.itemsize
        if self._request_bytes > self.max_packet_size:
            raise RanniError(
                f"{CONTEXT_STEPS} embeddings of {self._shape[1]} do not fit a datagram. "
                "Use a small DINOv2, or run the model in-process."
            )
        self.answer(bytes(self._request_bytes))  # Compiling would outlast a client's patience.
        try:
            super().__init__((bind, port), lambda *_: None)  # type: ignore[arg-type]
        except OSError as error:
            raise RanniError(
                f"Cannot listen on {bind}:{port} ({error.strerror}). Choose another --port."
            ) from error

    def finish_request(self, request: Any, client_address: Any) -> None:
        if request[0]:
            self.socket.sendto(self.answer(request[0]), client_address)

    def answer(self, request: bytes) -> bytes:
        if request == b"PING":
            return b"PONG"
        if len(request) != self._request_bytes:
            return b"ERR"
        predicted = self._model.predict(np.frombuffer(request, WIRE_FLOAT).reshape(self._shape))
        return (
            predicted[-1].astype(WIRE_FLOAT).tobytes() if np.isfinite(predicted).all() else b"ERR"
        )
