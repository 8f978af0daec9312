"""A UDP server for the foresight model: 30 embeddings in, the next one out, as float32."""

from pathlib import Path
from socketserver import UDPServer
from typing import Any

import numpy as np

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note
from ranni_models.embeddings.foresight import Foresight

CONTEXT_STEPS = 30
WIRE_FLOAT = np.dtype("<f4")
CLIENT_SCALES = (1, 10)  # Older clients send DINOv2's output divided by 10, and newer ones as is.
SCALE_TOLERANCE = 2  # DINOv2 ends in a layer norm, so its embeddings all have about the same norm.


class ForesightServer(UDPServer):
    """Binds its port when created. `serve_forever` answers until `shutdown`."""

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
        prior = self._model.prior
        self._trained_rms = float(np.sqrt(np.square(prior.mean).mean() + prior.std**2))
        self._has_warned = False
        # Compile now, or the first request would time out.
        self._model.predict(np.zeros(self._shape, WIRE_FLOAT))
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
        context = np.frombuffer(request, WIRE_FLOAT).reshape(self._shape)
        if not np.isfinite(context).all() or (scale := self._scale_of(context)) is None:
            return b"ERR"
        predicted = scale * self._model.predict(context / scale)[-1]
        return predicted.astype(WIRE_FLOAT).tobytes() if np.isfinite(predicted).all() else b"ERR"

    def _scale_of(self, context: np.ndarray) -> int | None:
        """The client's scale, judged by the newest embedding. None if it is not a known one."""
        ratio = np.sqrt(np.square(context[-1], dtype=float).mean()) / self._trained_rms
        for scale in CLIENT_SCALES:
            if scale / SCALE_TOLERANCE <= ratio <= scale * SCALE_TOLERANCE:
                return scale
        if not self._has_warned:
            self._has_warned = True
            note(
                f"A client's embeddings are {ratio:.2g} times the size of the model's, so it gets "
                f"ERR. Send those of {self._model.card.encoder}, divided by 10 or as they are."
            )
        return None
