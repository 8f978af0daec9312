"""`rl serve`: starting and stopping the stand-in."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import grpc

from ranni_datasets.catalog import find_workspace
from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Character, load_character, load_profile
from ranni_datasets.storage.store import Workspace
from ranni_models.runtime import prepare_jax
from ranni_models.twin.tables import SHIPPED_TWIN, Twin
from ranni_rl.stand_in.service import Service
from ranni_rl.stand_in.world import Faults, World

MAX_SPEED = 100
_OPTIONS = [("grpc.so_reuseport", 0), ("grpc.max_send_message_length", 100 * 2**20)]


class StandIn:
    """Serves on loopback from the moment it is made. Port 0 takes a free one.

    The fight waits for its first client. Assumed abilities take the middle of their ranges.
    """

    def __init__(
        self,
        port: int = 0,
        *,
        speed: float = 1,
        twin: Twin | Path | str | None = None,
        character: str | Character = "recorded",
        faults: Faults | None = None,
        frame_size: tuple[int, int] = (640, 360),
        seed: int = 0,
        workspace: Workspace = None,
    ) -> None:
        if not 0 < speed <= MAX_SPEED:
            raise RanniError(f"--speed must be above 0 and at most {MAX_SPEED}, not {speed:g}.")
        prepare_jax()
        twin = twin if isinstance(twin, Twin) else Twin.load(twin or SHIPPED_TWIN)
        boss, self.faults, self.port = twin.card.provenance.boss, faults or Faults(), port
        profile = load_profile(boss, find_workspace(workspace))
        self.world = World(
            twin, profile, load_character(character, boss, workspace), speed, self.faults, seed
        )
        self._folder, self._closed = TemporaryDirectory(prefix="ranni-stand-in-"), threading.Event()
        self.service = Service(self.world, Path(self._folder.name), frame_size)
        self.listen()
        self._ticker = threading.Thread(target=self._keep_time, daemon=True)
        self._ticker.start()

    @property
    def host(self) -> str:
        return f"127.0.0.1:{self.port}"

    def listen(self) -> None:
        self._server = grpc.server(
            ThreadPoolExecutor(16), [self.service.handlers()], options=_OPTIONS
        )
        try:
            self.port = self._server.add_insecure_port(self.host)
        except RuntimeError as error:
            raise RanniError(f"Port {self.port} is in use. Choose another with --port.") from error
        self._server.start()

    def drop_connections(self) -> None:
        """The game goes on, with its keys as they were, until `listen`."""
        self._server.stop(None).wait()

    def close(self) -> None:
        self.drop_connections()
        self._closed.set()
        self._ticker.join()
        if self.service.capture is not None:
            self.service.StopRecording(None)
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _keep_time(self) -> None:
        while not self._closed.wait(0.5 / max(9 * self.world.speed, 10)):
            with self.service.now():
                pass
