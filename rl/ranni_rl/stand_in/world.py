"""The stand-in's game: the twin in real time, with a bonfire, a fog gate and a title screen.

One twin step passes at each tick. Callers hold `lock`, and `advance` first.
"""

import math
import random
import threading
import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from ranni_datasets.game.profile import Character, Profile, is_dodge
from ranni_ingest.user_files import profile_bindings
from ranni_models.observations.actions import ATTACK, DODGE, KEYS
from ranni_models.policies.fight_scripts import windows_and_openings
from ranni_models.twin.encoder_params import encoder_params
from ranni_models.twin.sim.dodge import StepNoise
from ranni_models.twin.sim.fight import (
    Abilities,
    FightState,
    fight_params,
    observe_fight,
    place_hero,
    reset_fight,
    step_fight,
)
from ranni_models.twin.tables import Twin

OTHER_ID, OTHER_HP = 421000, 254
SWING_ANIM_ID, DEATH_ANIM_ID, IDLE_ANIM_ID = 10030000, 17002, 10000000
GROUND, BONFIRE_OFFSET, ORIGIN_GRID, FP = -7.05, 10, 32, 78
DYING_S, PLAYER_WAITS_S = 5, 10
RADIANS_PER_MOUSE = 0.003

Stage = Literal["fight", "died", "won", "outside", "title"]


@dataclass
class Faults:
    """What goes wrong. It may be changed while the server runs."""

    read_s: float = 0  # that each read holds the mutex for
    stall_s: float = 0  # that the next read does
    wrong_target_prob: float = 0  # for each step
    failed_entries: int = 0  # of the next tries at the fog gate
    input_lag_s: float = 0  # in game time
    hidden_speed: float = 1  # The game runs this much faster than it says.
    cut_downloads: int = 0  # of the next ones


class World:
    def __init__(
        self,
        twin: Twin,
        profile: Profile,
        character: Character,
        speed: float,
        faults: Faults,
        seed: int,
    ) -> None:
        self.lock, self.faults, self.speed, self.profile = threading.RLock(), faults, speed, profile
        self.on_key: Callable[[str, bool], None] | None = None  # set while a recording runs
        self._bindings = profile_bindings(profile)
        made_up_id = 10**6 + zlib.crc32(twin.card.provenance.boss.encode()) % 10**6
        self._npc_id = profile.npc_id or made_up_id
        self.down: set[str] = set()
        self.running, self.locked_on, self.boss_felled = False, True, False
        self.stage: Stage = "fight"
        self._rng, self._draws = random.Random(seed), np.random.default_rng(seed)
        self._step_hz, self._character = twin.step_hz, character
        self._rules = jax.device_put(fight_params(twin, character, hard_margin=np.inf))
        self._player = windows_and_openings(jax.device_put(encoder_params(twin)), twin.step_hz)
        self._start = jax.jit(lambda: reset_fight(self._rules, 0.5))()
        self._play = jax.jit(self._one_step)
        self._taps: deque[str] = deque(maxlen=len(profile.menu_keys["quit"]))
        self._inputs: deque[tuple[float, str, bool]] = deque()
        self._fresh: set[str] = set()
        self._lifted: set[str] = set()
        self._yaw = self._time_s = self._stage_s = self._ticked_s = 0.0
        self._client_s, self._wrong_target = -math.inf, False
        self._begin_fight()
        self._tick_fight()  # compiles
        self._begin_fight()
        self._wall_s = perf_counter()

    def advance(self) -> None:
        now_s = perf_counter()
        self._time_s += (
            (now_s - self._wall_s) * self.speed * self.faults.hidden_speed * self.running
        )
        self._wall_s = now_s
        self._ticked_s = max(self._ticked_s, self._time_s - 60)  # A starved server drops time.
        while self._ticked_s + 1 / self._step_hz <= self._time_s:
            self._ticked_s += 1 / self._step_hz
            while self._inputs and self._inputs[0][0] <= self._ticked_s:
                self._apply(*self._inputs.popleft()[1:])
            self._tick()
            self._fresh, self._lifted = self._fresh & self._lifted & self.down, set()

    def send_key(self, key: str, down: bool) -> None:
        self._client_s = self._time_s
        if self.faults.input_lag_s:
            self._inputs.append((self._time_s + self.faults.input_lag_s, key, down))
        else:
            self._apply(key, down)

    def turn(self, mouse_x: int) -> None:
        self._yaw += mouse_x * RADIANS_PER_MOUSE * (not self.locked_on)

    def attributes(self) -> dict[str, float]:
        """The title screen has none."""
        if self.stage == "title":
            return {}
        origin = [ORIGIN_GRID * round(axis / ORIGIN_GRID) for axis in self.hero]
        values = {
            **self.gauges,
            "HeroMaxHp": self._character.hp,
            "HeroMaxSp": self._character.stamina,
            "HeroFp": FP,
            "HeroMaxFp": FP,
            "HeroAngle": self._yaw,
            "NpcId": self._npc_id,
            "NpcMaxHp": self.boss_max_hp,
            "NpcGlobalPosAngle": 1,
            "gameSpeedFlag": self.speed != 1,
            "gameSpeedVal": self.speed,
        }
        for axis, hero, boss, shift in zip(
            "XYZ", [*self.hero, GROUND], [*self.boss, GROUND], [*origin, 8], strict=True
        ):
            values[f"HeroGlobalPos{axis}"] = hero
            values[f"HeroLocalPos{axis}"], values[f"NpcGlobalPos{axis}"] = (
                hero - shift,
                boss - shift,
            )
        if self._wrong_target:
            hp = self._rng.choice([0, OTHER_HP])
            values |= {"NpcId": OTHER_ID, "NpcHp": hp, "NpcMaxHp": OTHER_HP, "NpcGlobalPosX": 150}
            values["NpcAnimId"] = self.gauges["HeroAnimId"]
        return values

    def write(self, name: str, value: float) -> None:
        if name in ("HeroHp", "NpcHp") and self.stage == "fight":
            self.gauges[name] = value
        elif name in ("HeroLocalPosX", "HeroLocalPosY"):
            self.hero["XY".index(name[-1])] += value - self.attributes()[name]
        elif name == "gameSpeedVal" and value > 0:
            self.speed = value

    def _apply(self, key: str, down: bool) -> None:
        if down == (key in self.down):
            return
        if self.on_key:
            self.on_key(key, down)
        (self._fresh if down else self._lifted).add(key)
        self.down ^= {key}
        if down:
            self._taps.append(key)
            self._use(self._bindings.get(key))

    def _use(self, action: str | None) -> None:
        menus, entrance = self.profile.menu_keys, self.profile.entrance
        if self.stage == "title":
            if (*self._taps,)[-len(menus["load"]) :] == menus["load"]:
                self._respawn()
        elif (*self._taps,) == menus["quit"]:
            self._enter("title")
        elif action == "lock_on":
            self.locked_on = not self.locked_on
        elif action == "event_action" and self.stage == "outside" and entrance:
            self.faults.failed_entries -= 1
            if self.faults.failed_entries < 0 and math.dist(self.hero, entrance.gate[:2]) < 2:
                self._begin_fight()

    def _tick(self) -> None:
        waited_s = self._ticked_s - self._stage_s
        if self.stage == "fight":
            self._tick_fight()
        elif self.stage == "died" and waited_s > DYING_S:
            self._respawn()
        elif self.stage in ("won", "outside") and waited_s > PLAYER_WAITS_S and self._unattended():
            self.boss_felled, self.locked_on = False, True  # The scripted player loads a save.
            self._begin_fight()

    def _unattended(self) -> bool:
        return self._time_s - self._client_s > PLAYER_WAITS_S

    def _tick_fight(self) -> None:
        if self._scripted or (self.on_key and not self.down and self._unattended()):
            self._scripted = bool(self.on_key and self._unattended())
            for action, chance in zip(KEYS, self._wanted, strict=True):
                self._apply(self._key(action), bool(self._scripted and chance > 0.5))
        keys = np.array([self._key(action) in self.down | self._fresh for action in KEYS])
        released = self._key("dodge") in self._lifted
        keys[DODGE] &= not released
        if not self.locked_on:
            ahead, right = 1 * keys[0] - keys[1], 1 * keys[3] - keys[2]
            way = complex(ahead, -right) * complex(math.cos(self._yaw), math.sin(self._yaw))
            self.hero += np.array([way.real, way.imag]) * 4 / self._step_hz
            keys[:DODGE] = False
        edits = [*self.hero, self.gauges["HeroHp"], self.gauges["NpcHp"], released]
        inputs = np.concatenate(
            [keys, edits, self._draws.random(len(StepNoise._fields))], dtype=np.float32
        )
        self._state, numbers, ids = self._play(self._state, inputs)
        self._show(np.asarray(numbers, float), np.asarray(ids).tolist())
        if entrance := self.profile.entrance:  # The fog closes behind the hero.
            self.hero[0] = min(self.hero[0], entrance.gate[0] - 1)
        self._wrong_target = self._rng.random() < self.faults.wrong_target_prob
        if self.gauges["HeroHp"] <= 0:
            self.gauges["HeroAnimId"] = DEATH_ANIM_ID
            self._enter("died")
        elif self.gauges["NpcHp"] <= 0:
            self.boss_felled = True
            self._enter("won")

    def _one_step(self, state: tuple[FightState, Any], inputs: Any) -> tuple[Any, Any, Any]:
        (bout, memory), rules = state, self._rules
        keys, place, (hero_hp, boss_hp, released), draws = jnp.split(
            inputs, len(KEYS) + np.array([0, 2, 5])
        )
        # A tap may begin and end between two ticks.
        hero = bout.dodge.hero._replace(
            held_steps=jnp.maximum(bout.dodge.hero.held_steps, released)
        )
        bout = bout._replace(dodge=bout.dodge._replace(hero=hero), hero_hp=hero_hp, boss_hp=boss_hp)
        bout, _ = step_fight(rules, place_hero(rules, bout, place), keys > 0, StepNoise(*draws))
        scene = observe_fight(rules, bout)
        memory, wanted = self._player.step(self._player.params, memory, scene)
        swinging = bout.swing_age_steps <= Abilities(*bout.abilities).attack_s * self._step_hz + 0.5
        hero_anim_id = jnp.where(swinging, SWING_ANIM_ID, scene.hero_anim_id)
        gauges = jnp.stack(
            [bout.hero_hp, bout.boss_hp, bout.stamina, memory["boss_move"].clock.step]
        )
        numbers = jnp.concatenate([bout.hero_place, bout.boss_place, gauges, wanted])
        return (bout, memory), numbers, jnp.stack([scene.boss_anim_id, hero_anim_id])

    def _show(self, numbers: np.ndarray, ids: list[int]) -> None:
        self.hero, self.boss, gauges, self._wanted = np.split(numbers, [2, 4, 8])
        names = ("HeroHp", "NpcHp", "HeroSp", "NpcAnimId", "HeroAnimId")
        self.gauges = dict(zip(names, [*map(math.ceil, gauges[:3]), *ids], strict=True))
        self.move_s = gauges[3] / self._step_hz
        if self.locked_on:
            self._yaw = math.atan2(*(self.boss - self.hero)[::-1])

    def _begin_fight(self) -> None:
        self._state, self._scripted = (self._start, self._player.initial_state), False
        start, twin = jax.device_get(self._start), self._rules.twin
        self.boss_max_hp = int(start.boss_hp)
        gauges = [start.hero_hp, start.boss_hp * (not self.boss_felled), start.stamina, 0]
        numbers = np.concatenate([start.hero_place, start.boss_place, gauges, np.zeros(ATTACK + 1)])
        self._show(numbers, [int(np.asarray(twin.boss_anim_ids)[start.dodge.cell]), IDLE_ANIM_ID])
        self._enter("won" if self.boss_felled else "fight")

    def _respawn(self) -> None:
        self._begin_fight()
        self.hero[0] += BONFIRE_OFFSET
        self.locked_on = False
        self._enter("outside")

    def _enter(self, stage: Stage) -> None:
        self.stage, self._stage_s, self._wrong_target = stage, self._ticked_s, False
        self._taps.clear()
        if self._scripted:
            self._scripted = False
            for key in [*self.down]:
                self._apply(key, False)

    def _key(self, action: str) -> str:
        bindings = self._bindings.items()
        return next(
            key for key, bound in bindings if ("dodge" if is_dodge(bound) else bound) == action
        )
