"""The PC that the game runs on: it keeps the game in time, and carries keys to it, late."""

import math
import random
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ranni_rl.stand_in.clocks import RealClock, VirtualClock
from ranni_rl.stand_in.faults import Faults
from ranni_rl.stand_in.game.controls import INTERACT_KEY
from ranni_rl.stand_in.game.geometry import FPS
from ranni_rl.stand_in.game.world import World
from ranni_rl.stand_in.player import wanted_keys

PLAYER_WAITS_S = 10  # after a client's last key, before the scripted player takes over
MAX_CATCH_UP_S = 60  # A server that was starved of CPU for longer drops the time.


class Machine:
    def __init__(
        self, world: World, clock: RealClock | VirtualClock, speed: float, faults: Faults, seed: int
    ) -> None:
        self.world, self.clock, self.faults = world, clock, faults
        self.base_speed = speed  # of the whole PC, with its latencies
        self.speed_flag, self.speed_value = speed != 1, speed  # in the game's memory
        self.running = False  # until the first client
        self.game_in_front = False
        self.keys_down: set[str] = set()  # as Windows has them, which is sooner than the game
        self.key_log: Callable[[str, bool], None] | None = None  # set while a recording runs
        self.wrong_target = False
        self._lock, self._rng = threading.RLock(), random.Random(f"machine {seed}")
        self._on_their_way: deque[tuple[float, str, bool]] = deque()
        self._scripted_keys: set[str] = set()
        self._game_s, self._clock_s, self._client_key_s = 0.0, clock.now_s(), -math.inf

    @property
    def speed(self) -> float:
        return self.speed_value if self.speed_flag and self.speed_value > 0 else self.base_speed

    @contextmanager
    def now(self) -> Iterator[World]:
        """The game, brought up to the present and held still."""
        with self._lock:
            now_s, world = self.clock.now_s(), self.world
            passed_s = (now_s - self._clock_s) * self.speed * self.faults.hidden_speed
            self._game_s += self.running * (
                passed_s if self.clock.virtual else min(passed_s, MAX_CATCH_UP_S)
            )
            self._clock_s = now_s
            while world.frame + 1 <= self._game_s * FPS:
                self._frame()
            yield world

    def send_key(self, key: str, down: bool) -> None:
        """From a client, or from a person at the keyboard."""
        with self.now():
            self._client_key_s = self._game_s
            self._play_script(set())
            self._key_event(key, down, self._game_s)

    def move_mouse(self, counts: int) -> None:
        with self.now() as world:
            world.camera.turn(counts * self.faults.mouse_sensitivity)

    def _key_event(self, key: str, down: bool, at_s: float, *, logged: bool = True) -> None:
        if down == (key in self.keys_down):
            return
        self.keys_down ^= {key}
        if self.key_log and logged:
            self.key_log(key, down)
        faults = self.faults
        lag_s = faults.input_lag_s + faults.input_jitter_s * self._rng.uniform(-1, 1)
        if self.game_in_front or not down:
            self._on_their_way.append((at_s + lag_s, key, down))

    def _frame(self) -> None:
        world, faults = self.world, self.faults
        ends_s = (world.frame + 1) / FPS
        while self._on_their_way and self._on_their_way[0][0] <= ends_s:  # so they keep their order
            _, key, down = self._on_their_way.popleft()
            if down and key == INTERACT_KEY and world.stage == "outside" and not world.menu.page:
                faults.failed_entries -= (fails := faults.failed_entries > 0)
                down = not fails
            world.press(key, down)
        world.step()
        if world.frame % (FPS // 10) == 0:
            self.wrong_target = self._rng.random() < faults.wrong_target_prob
            if faults.player != "absent" and ends_s - self._client_key_s > PLAYER_WAITS_S:
                self._take_over()

    def _take_over(self) -> None:
        """The person at the PC starts the next fight, and plays it if it is being recorded."""
        world = self.world
        if world.stage in ("won", "outside") and world.stage_s > PLAYER_WAITS_S:
            world.start_fight()
        plays = self.key_log is not None and world.stage == "fight"
        if plays and self.keys_down <= self._scripted_keys:
            self.game_in_front = True
            self._play_script(wanted_keys(world))
        else:
            self._play_script(set())

    def _play_script(self, keys: set[str]) -> None:
        logged = self.faults.player != "gamepad"
        for key in sorted(keys ^ self._scripted_keys):
            self._key_event(key, key in keys, self.world.frame / FPS, logged=logged)
        self._scripted_keys = keys
