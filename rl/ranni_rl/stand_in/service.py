"""Siphon's 17 calls, answered from the simulated game with the real server's manners."""

import shutil
import struct
import threading
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from time import time_ns
from typing import Any

import cv2
import grpc
import numpy as np

from ranni_ingest.siphon.link import STAND_IN_MARK, messages
from ranni_ingest.user_files import ARROWS, MOUSE_BUTTONS, SENDABLE_KEYS
from ranni_rl.stand_in.capture import FILES, FRAME_HZ, Capture
from ranni_rl.stand_in.machine import Machine
from ranni_rl.stand_in.memory import Address
from ranni_rl.stand_in.picture import draw

PROCESS_NAME, PROCESS_ID = "eldenring.exe", 4174
HOOK_S, TARGET_POLL_S, FOCUS_S, MOUSE_STEP_S = 3, 1, 1, 0.01
MAX_HOLD_S, MAX_ARRAY_BYTES, CHUNK_BYTES = 60, 2**16, 2**20
MAX_DRAWN_HEIGHT = 720
OLD_RECORDING, HDF5_SIGNATURE = "recording.h5", b"\x89HDF\r\n\x1a\n"
METHODS = messages.DESCRIPTOR.services_by_name["SiphonService"].methods_by_name
_FORMATS = {"int": "<i", "float": "<f", "bool": "<?"}
_WITHOUT_MUTEX = {"InputKeyTap", "InputKeyToggle", "MoveMouse", "CaptureFrame"}


class _FailureError(Exception):
    """Becomes a reply with `success` false, as unary failures do."""


class Service:
    """Each method named as a call takes its request, and returns its reply's fields."""

    def __init__(self, machine: Machine, folder: Path, size: tuple[int, int]) -> None:
        self._machine, self._clock, self._faults = machine, machine.clock, machine.faults
        self._folder, self._size = folder, size
        self.calls = Counter[str]()
        self.commands: deque[list[str]] = deque(maxlen=100)  # that it was sent. None is ever run.
        self.capture: Capture | None = None
        self._ready, self._hooked = set[str](), False
        self._config: Any = None
        self._attributes: dict[str, tuple[str, Address]] = {}
        # The server's one mutex is kept as the time when it comes free, so both clocks can wait.
        self._free_at_s, self._queue_lock, self._state_lock = (
            0.0,
            threading.Lock(),
            threading.Lock(),
        )

    def answer(self, name: str, request: Any, context: Any) -> Any:
        self.calls[name] += 1
        reply = getattr(messages, METHODS[name].output_type.name)
        try:
            if name in _WITHOUT_MUTEX:
                return reply(success=True, **(getattr(self, name)(request) or {}))
            self._hold_mutex(self._work_s(name, request), context)
            with self._state_lock:
                return reply(success=True, **(getattr(self, name)(request) or {}))
        except _FailureError as failure:
            return reply(success=False, message=str(failure))

    def _work_s(self, name: str, request: Any) -> float:
        if name not in ("GetAttribute", "SetAttribute"):
            return 0
        faults, attribute = self._faults, self._attributes.get(request.attributeName)
        hooking = attribute is not None and attribute[1].hooked and not self._hooked
        self._hooked |= hooking
        stall_s, faults.stall_s = faults.stall_s, 0
        return stall_s + (faults.read_s + hooking * HOOK_S) / self._machine.base_speed

    def _hold_mutex(self, work_s: float, context: Any) -> None:
        """The work goes on, and holds up later calls, even after this caller's deadline."""
        with self._queue_lock:
            self._free_at_s = done_s = max(self._free_at_s, self._clock.now_s()) + work_s
        self._wait(done_s - self._clock.now_s(), context)
        while self._hooked and not self._machine.world.has_had_target:
            self._wait(TARGET_POLL_S / self._machine.base_speed, context)
            with self._machine.now():
                pass

    def _wait(self, seconds: float, context: Any) -> None:
        left_s = context.time_remaining()
        if seconds > 0:
            self._clock.sleep(min(seconds, left_s))
        if seconds > left_s or not context.is_active():
            context.abort(grpc.StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded")

    def _need(self, part: str, message: str) -> None:
        if part not in self._ready:
            raise _FailureError(message)

    def _initialise(self, part: str) -> None:
        self._need("config", "Process configuration not set. Call SetProcessConfig first.")
        if self._config.process_name != PROCESS_NAME:
            raise _FailureError(f"Failed to initialize {part} subsystem")
        self._ready.add(part)

    def SetProcessConfig(self, request: Any) -> None:
        self._config = request
        self._ready.add("config")

    def InitializeMemory(self, request: Any) -> dict:
        self._initialise("memory")
        if not self._attributes:  # As on the real server, a later table does not replace the first.
            for x in self._config.attributes:
                size = struct.calcsize(_FORMATS.get(x.type, f"{min(x.length, MAX_ARRAY_BYTES)}s"))
                if x.type in (*_FORMATS, "array"):
                    self._attributes[x.name] = x.type, Address(x.pattern, x.method, x.offsets, size)
        with self._machine.now():
            self._machine.running = True
        return {"process_id": PROCESS_ID}

    def InitializeInput(self, request: Any) -> None:
        self._initialise("input")
        self._machine.game_in_front = True

    def InitializeCapture(self, request: Any) -> dict:
        self._initialise("capture")
        return {"window_width": self._size[0], "window_height": self._size[1]}

    def GetServerStatus(self, request: Any) -> dict:
        parts = {f"{x}_initialized": x in self._ready for x in ("memory", "input", "capture")}
        return {"message": STAND_IN_MARK, "config_set": "config" in self._ready, **parts}

    def GetAttribute(self, request: Any) -> dict:
        name = request.attributeName
        if (value := self._read(name)) is None:
            raise _FailureError(f"Memory not initialized or {name} address not found")
        return {"message": f"{name} read successfully", f"{self._attributes[name][0]}_value": value}

    def SetAttribute(self, request: Any) -> None:
        self._need("memory", "Memory not initialized")
        kind, address = self._attributes.get(request.attributeName, ("int", None))
        # Like the real server, this takes the configured type's field: a wrong type writes 0.
        value = getattr(request, f"{kind}_value")
        content = value if kind == "array" else struct.pack(_FORMATS[kind], value)
        if address is None or not address.write(self._machine, content):
            raise _FailureError(f"Failed to write {request.attributeName} to memory")

    def InputKeyToggle(self, request: Any) -> None:
        self._focus("Input not initialized")
        if self._knows(request.key):  # Any other name succeeds, and does nothing.
            self._machine.send_key(request.key.upper(), request.toggle)

    def InputKeyTap(self, request: Any) -> None:
        self._focus("Input not initialized")
        keys = [x.upper() for x in request.keys if self._knows(x) or x in MOUSE_BUTTONS]
        for down, order in ((True, keys), (False, keys[::-1])):
            for place, key in enumerate(order):
                wait_ms = request.delay_ms if place else request.hold_ms * (not down)
                self._clock.sleep(min(max(wait_ms, 0) / 1000, MAX_HOLD_S))
                self._machine.send_key(key, down)

    def MoveMouse(self, request: Any) -> None:
        if request.steps <= 0:
            raise _FailureError("The real server would have crashed")
        self._focus("The real server would have crashed")
        self._clock.sleep(min(request.steps * MOUSE_STEP_S / self._machine.base_speed, MAX_HOLD_S))
        self._machine.move_mouse(int(request.delta_x / request.steps) * request.steps)

    def CaptureFrame(self, request: Any) -> dict:
        self._need("capture", "The real server would have crashed")
        pixels = cv2.cvtColor(self._grab(), cv2.COLOR_BGR2BGRA).tobytes()
        return {"frame": pixels, "width": self._size[0], "height": self._size[1]}

    def ExecuteCommand(self, request: Any) -> dict:
        self.commands.append([request.command, *request.args])
        with self._machine.now() as world:  # At the title screen, it is taken to restore a save.
            world.boss_felled &= world.stage != "title"
        return {"message": "The stand-in runs no command."}

    def StartRecording(self, request: Any) -> dict:
        for part in ("memory", "capture"):
            self._need(part, "Capture and Memory must be initialized before recording")
        if self.capture is not None:
            raise _FailureError("Failed to start recording")
        # Files stay in our own folder, and can be fetched only if the real server would find them.
        found = Path(request.output_directory) == Path("recordings")
        name = f"rec_{time_ns() // 10**6}_{1000 + self.calls['StartRecording'] % 9000}"
        folder = self._folder / ("recordings" if found else "lost") / name
        names = request.attribute_names
        with self._machine.now():
            self.capture = Capture(folder, self._machine, names, self._read, self._grab)
            self._machine.key_log = self.capture.log_key
        return {"session_id": name}

    def GetRecordingStatus(self, request: Any) -> dict:
        return {"is_recording": True, "current_frame": self._recorder().frames}

    def StopRecording(self, request: Any) -> dict:
        capture = self._recorder()
        with self._machine.now():
            self.capture = self._machine.key_log = None
        capture.stop()
        if self._faults.old_server:  # It has one file of another name. Its content is not imitated.
            for path in [*capture.folder.iterdir()]:
                path.unlink()
            (capture.folder / OLD_RECORDING).write_bytes(HDF5_SIGNATURE)
        return {"total_frames": capture.frames}

    def DownloadRecording(self, request: Any, context: Any) -> Iterator[Any]:
        if not request.session_id:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "The id is empty")
        stored = {path.name: path for path in self._folder.glob("recordings/*")}
        if (folder := stored.get(request.session_id)) is None:
            return context.abort(grpc.StatusCode.NOT_FOUND, "No such recording")
        with self._state_lock:
            paths = filter(Path.exists, (folder / name for name in (OLD_RECORDING, *FILES)))
            held = []  # The last chunk follows the deletion, as a client may hang up on getting it.
            for chunk in (chunk for path in paths for chunk in _chunks(path)):
                yield from held
                if held and self._faults.cut_downloads > 0:
                    self._faults.cut_downloads -= 1
                    context.abort(grpc.StatusCode.UNAVAILABLE, "Connection lost")
                held = [chunk]
            shutil.rmtree(folder)
        yield from held
        return None

    def StreamFrames(self, request: Any, context: Any) -> Iterator[Any]:
        while context.is_active():
            due_s = self._clock.now_s() + self.frame_period_s
            yield self.stream_frame(request, context)
            self._clock.sleep(max(due_s - self._clock.now_s(), 0.001))

    @property
    def frame_period_s(self) -> float:
        return 1 / (FRAME_HZ * self._machine.speed)

    def stream_frame(self, request: Any, context: Any) -> Any:
        if self._faults.old_server:
            context.abort(grpc.StatusCode.UNIMPLEMENTED, "")
        if "capture" not in self._ready:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "Capture not initialized")
        self.calls["frames"] += 1
        jpeg, image = request.format in ("", "jpeg"), self._grab()
        quality = [cv2.IMWRITE_JPEG_QUALITY, request.quality if request.quality > 0 else 85]
        data = (
            cv2.imencode(".jpg", image, quality)[1]
            if jpeg
            else cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)
        )
        return messages.FrameData(
            data=data.tobytes(),
            timestamp_us=time_ns() // 1000,
            width=self._size[0],
            height=self._size[1],
            frame_number=self.calls["frames"],
            format="jpeg" if jpeg else "raw",
        )

    def _focus(self, failure: str) -> None:
        self._need("input", failure)
        if not self._machine.game_in_front:
            self.calls["focus taken"] += 1
            self._machine.game_in_front = True
            self._clock.sleep(FOCUS_S / self._machine.base_speed)

    def _knows(self, key: str) -> bool:
        too_new = self._faults.old_server and key.upper() in ARROWS.values()
        return key.upper() in SENDABLE_KEYS and not too_new

    def _recorder(self) -> Capture:
        if self.capture is None:
            raise _FailureError("No recorder instance exists")
        return self.capture

    def _read(self, name: str) -> Any:
        kind, address = self._attributes.get(name, ("", None))
        content = address and address.read(self._machine)
        return struct.unpack(_FORMATS[kind], content)[0] if content and kind != "array" else content

    def _grab(self) -> np.ndarray:
        """The game is held still while it is drawn, so a large frame is enlarged afterwards."""
        width, height = self._size
        shrink = max(height / MAX_DRAWN_HEIGHT, 1)
        with self._machine.now() as world:
            image = draw(world, round(width / shrink), round(height / shrink))
        return image if shrink == 1 else cv2.resize(image, self._size)


def _chunks(path: Path) -> Iterator[Any]:
    size = path.stat().st_size
    with path.open("rb") as file:
        while data := file.read(CHUNK_BYTES):
            final = path.name == FILES[-1] and len(data) < CHUNK_BYTES
            place = {"offset": file.tell() - len(data), "total_size": size}
            yield messages.RecordingChunk(data=data, filename=path.name, is_final=final, **place)
