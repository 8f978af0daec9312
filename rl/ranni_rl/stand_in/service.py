"""Siphon's 17 calls, answered from the stand-in's world with the real server's manners."""

import math
import shutil
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from time import perf_counter, sleep, time_ns
from typing import Any

import cv2
import grpc
import numpy as np

from ranni_ingest.siphon.link import STAND_IN_MARK, messages
from ranni_ingest.user_files import MOUSE_BUTTONS, SENDABLE_KEYS
from ranni_rl.stand_in.capture import FRAME_HZ, Capture
from ranni_rl.stand_in.picture import View, draw
from ranni_rl.stand_in.world import World

PROCESS_NAME, PROCESS_ID = "eldenring.exe", 4174
HOOK_S = 3
MAX_HOLD_S = 60
CHUNK_BYTES = 2**20
_TYPES = {"int": int, "float": float, "bool": bool}
_WITHOUT_MUTEX = {"InputKeyTap", "InputKeyToggle", "MoveMouse", "CaptureFrame"}
_FILES = ("video.mp4", "inputs.csv", "memory_data.csv", "perf_data.csv")


class _FailureError(Exception):
    """Becomes a reply with `success` false, as unary failures do."""


class Service:
    """Each method named as a call takes its request, and returns its reply's fields."""

    def __init__(self, world: World, folder: Path, size: tuple[int, int]) -> None:
        self.world, self._folder, self._size = world, folder, size
        self.calls = Counter[str]()
        self.commands: deque[list[str]] = deque(maxlen=100)  # that it was sent. None is ever run.
        self.capture: Capture | None = None
        self._mutex, self._ready, self._hooked = threading.Lock(), set[str](), False
        self._config: Any = None
        self._types: dict[str, str] = {}

    def handlers(self) -> Any:
        service = messages.DESCRIPTOR.services_by_name["SiphonService"]
        table = {}
        for method in service.methods:
            request, reply = (
                getattr(messages, x.name) for x in (method.input_type, method.output_type)
            )
            codec = request.FromString, reply.SerializeToString
            table[method.name] = (
                grpc.unary_stream_rpc_method_handler(getattr(self, method.name), *codec)
                if method.server_streaming
                else grpc.unary_unary_rpc_method_handler(
                    partial(self._answer, method.name, reply), *codec
                )
            )
        return grpc.method_handlers_generic_handler(service.full_name, table)

    def _answer(self, name: str, reply: Callable, request: Any, context: Any) -> Any:
        self.calls[name] += 1
        try:
            with nullcontext() if name in _WITHOUT_MUTEX else self._mutex:
                return reply(success=True, **(getattr(self, name)(request) or {}))
        except _FailureError as failure:
            return reply(success=False, message=str(failure))

    @contextmanager
    def now(self) -> Iterator[World]:
        with self.world.lock:
            self.world.advance()
            yield self.world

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
        # As on the real server, a later table does not replace the first.
        self._types = self._types or {x.name: x.type for x in self._config.attributes}
        with self.now() as world:
            world.running = True
        return {"process_id": PROCESS_ID}

    def InitializeInput(self, request: Any) -> None:
        self._initialise("input")

    def InitializeCapture(self, request: Any) -> dict:
        self._initialise("capture")
        return {"window_width": self._size[0], "window_height": self._size[1]}

    def GetServerStatus(self, request: Any) -> dict:
        parts = {f"{x}_initialized": x in self._ready for x in ("memory", "input", "capture")}
        return {"message": STAND_IN_MARK, "config_set": "config" in self._ready, **parts}

    def GetAttribute(self, request: Any) -> dict:
        name, faults = request.attributeName, self.world.faults
        if (kind := _TYPES.get(self._types.get(name, ""))) is None:
            raise _FailureError(f"Memory not initialized or {name} address not found")
        hooking = name.startswith("Npc") and not self._hooked
        self._hooked |= hooking
        wait_s, faults.stall_s = (
            faults.read_s + faults.stall_s + hooking * HOOK_S / self.world.speed,
            0,
        )
        if wait_s:
            sleep(wait_s)
        if (value := self._read().get(name)) is None:
            raise _FailureError(f"Failed to read {name} from memory")
        return {"message": f"{name} read successfully", f"{kind.__name__}_value": kind(value)}

    def SetAttribute(self, request: Any) -> None:
        self._need("memory", "Memory not initialized")
        name = request.attributeName
        # Like the real server, this takes the configured type's field: a wrong type writes 0.
        value = getattr(request, f"{self._types.get(name)}_value", math.nan)
        with self.now() as world:
            if (
                name not in world.attributes()
                or isinstance(value, bytes)
                or not math.isfinite(value)
            ):
                raise _FailureError(f"Failed to write {name} to memory")
            world.write(name, value)

    def InputKeyToggle(self, request: Any) -> None:
        self._need("input", "Input not initialized")
        if request.key.upper() in SENDABLE_KEYS:  # Any other name succeeds, and does nothing.
            with self.now() as world:
                world.send_key(request.key.upper(), request.toggle)

    def InputKeyTap(self, request: Any) -> None:
        self._need("input", "Input not initialized")
        keys = [x.upper() for x in request.keys if x.upper() in SENDABLE_KEYS or x in MOUSE_BUTTONS]
        for down, order in ((True, keys), (False, keys[::-1])):
            for place, key in enumerate(order):
                wait_ms = request.delay_ms if place else request.hold_ms * (not down)
                sleep(min(max(wait_ms, 0) / 1000, MAX_HOLD_S))
                with self.now() as world:
                    world.send_key(key, down)

    def MoveMouse(self, request: Any) -> None:
        self._need("input" if request.steps > 0 else "", "The real server would have crashed")
        with self.now() as world:
            world.turn(request.delta_x)

    def CaptureFrame(self, request: Any) -> dict:
        self._need("capture", "The real server would have crashed")
        pixels = cv2.cvtColor(self._grab(), cv2.COLOR_BGR2BGRA).tobytes()
        return {"frame": pixels, "width": self._size[0], "height": self._size[1]}

    def ExecuteCommand(self, request: Any) -> dict:
        self.commands.append([request.command, *request.args])
        with self.now() as world:  # At the title screen, it is taken to have restored a save.
            world.boss_felled &= world.stage != "title"
        return {"message": "The stand-in runs no command."}

    def StartRecording(self, request: Any) -> dict:
        for part in ("memory", "capture"):
            self._need(part, "Capture and Memory must be initialized before recording")
        if self.capture is not None:
            raise _FailureError("Failed to start recording")
        # Files stay in our own folder, and can be fetched only if the real server would find them.
        root = self._folder / (
            "recordings" if Path(request.output_directory) == Path("recordings") else "lost"
        )
        root.mkdir(exist_ok=True)
        self.capture = Capture(
            root, request.attribute_names, self._read, self._grab, self.world.speed
        )
        self.world.on_key = self.capture.log_key
        return {"session_id": self.capture.id}

    def GetRecordingStatus(self, request: Any) -> dict:
        return {"is_recording": True, "current_frame": self._recorder().frames}

    def StopRecording(self, request: Any) -> dict:
        capture = self._recorder()
        with self.now() as world:
            self.capture = world.on_key = None
        capture.stop()
        return {"total_frames": capture.frames}

    def DownloadRecording(self, request: Any, context: Any) -> Iterator[Any]:
        if not request.session_id:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "The id is empty")
        stored = {path.name: path for path in self._folder.glob("recordings/*")}
        if (folder := stored.get(request.session_id)) is None:
            return context.abort(grpc.StatusCode.NOT_FOUND, "No such recording")
        with self._mutex:
            for path in filter(Path.exists, (folder / name for name in _FILES)):
                size = path.stat().st_size
                with path.open("rb") as file:
                    while data := file.read(CHUNK_BYTES):
                        final = path.name == _FILES[-1] and len(data) < CHUNK_BYTES
                        place = {"offset": file.tell() - len(data), "total_size": size}
                        yield messages.RecordingChunk(
                            data=data, filename=path.name, is_final=final, **place
                        )
                        if self.world.faults.cut_downloads > 0:
                            self.world.faults.cut_downloads -= 1
                            context.abort(grpc.StatusCode.UNAVAILABLE, "Connection lost")
            shutil.rmtree(folder)
        return None

    def StreamFrames(self, request: Any, context: Any) -> Iterator[Any]:
        if "capture" not in self._ready:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "Capture not initialized")
        jpeg, quality = (
            request.format in ("", "jpeg"),
            request.quality if request.quality > 0 else 85,
        )
        while context.is_active():
            started_s, image = perf_counter(), self._grab()
            self.calls["frames"] += 1
            data = (
                cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
                if jpeg
                else cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)
            )
            yield messages.FrameData(
                data=data.tobytes(),
                timestamp_us=time_ns() // 1000,
                width=self._size[0],
                height=self._size[1],
                frame_number=self.calls["frames"],
                format="jpeg" if jpeg else "raw",
            )
            sleep(max(1 / (FRAME_HZ * self.world.speed) - (perf_counter() - started_s), 0.001))

    def _recorder(self) -> Capture:
        if self.capture is None:
            raise _FailureError("No recorder instance exists")
        return self.capture

    def _read(self) -> dict[str, float]:
        with self.now() as world:
            return world.attributes()

    def _grab(self) -> np.ndarray:
        with self.now() as world:
            read, offset = world.attributes() | world.gauges, world.boss - world.hero
            view = View(
                stage=world.stage,
                boss_anim_id=int(read["NpcAnimId"]),
                move_s=world.move_s,
                distance=math.hypot(*offset),
                bearing=read.get("HeroAngle", 0),
                rolling=world.profile.hero.is_rolling(read["HeroAnimId"]),
                hero_bars=tuple(
                    (read.get(f"Hero{x}", 0), read.get(f"HeroMax{x}", 1))
                    for x in ("Hp", "Fp", "Sp")
                ),
                boss_hp_frac=read["NpcHp"] / world.boss_max_hp,
            )
        return draw(view, *self._size)
