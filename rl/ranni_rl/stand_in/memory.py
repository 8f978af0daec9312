"""The game's memory, as Siphon sees it: a byte pattern, a chain of pointers, and bytes at the end.

An attribute's name means nothing here. A wrong last offset or type reads whatever lies there, and
a wrong pattern or pointer fails.
"""

import cmath
import math
import random
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ranni_rl.stand_in.game.world import RING_SLOTS, World
from ranni_rl.stand_in.machine import Machine

WORLD_CHR_MAN = "48 8B 05 ?? ?? ?? ?? 48 85 C0 74 0F 48 39 88"
TARGET_HOOK = "48 8B 48 08 49 89 8D"  # found only by the method `dll`
GAME_SPEED = "48 8B 0D ?? ?? ?? ?? 80 BB ?? ?? ?? ?? 00 0F 84"
# These two patterns are not confirmed for the game.
GAME_DATA_MAN = "48 8B 05 ?? ?? ?? ?? 48 85 C0 74 05 48 8B 40 58 C3 C3"
LOCK_TGT_MAN = "48 8B 35 ?? ?? ?? ?? 48 81 C6 ?? ?? ?? ?? 4C 8B 2D"
HERO = (0x10EF8, 0x0)
FP, ORIGIN_GRID, ORIGIN_DEPTH = 78, 32, 8
# What the target's hook gives when it has caught another character.
_STRANGER = {"npc_id": 421000, "npc_param_id": 42100000, "hp": 0, "max_hp": 254, "local_x": 150.0}


class Field(NamedTuple):
    name: str
    format: str  # as for `struct`
    get: Callable[[Machine, World], Any]
    set: Callable[[Machine, World, Any], None] | None = None


Block = dict[int, Field]  # by offset


def _yaw(heading: float) -> float:
    """0 faces -Y, and it grows clockwise. The game's own convention is not confirmed."""
    return math.remainder(-heading - math.pi / 2, math.tau)


def _origin(world: World) -> complex:
    """Of local positions. It jumps as the hero moves."""
    cell = world.hero.position / ORIGIN_GRID
    return ORIGIN_GRID * complex(round(cell.real), round(cell.imag))


def _animation_block(side: int) -> Block:
    def ring(slot: int, part: int) -> Callable[[Machine, World], Any]:
        def get(machine: Machine, world: World) -> Any:
            newest = world.frame % RING_SLOTS
            return world.ring[slot if machine.faults.stale_animations else newest][side][part]

        return get

    block = {
        0xC4: Field("ring_index", "i", lambda _, w: w.frame % RING_SLOTS),
        0xD0: Field("current_anim", "i", lambda _, w: w.animations()[side][0]),
    }
    for slot in range(RING_SLOTS):
        block[0x20 + 16 * slot] = Field("anim_id", "i", ring(slot, 0))
        block[0x24 + 16 * slot] = Field("anim_time", "f", ring(slot, 1))
        block[0x2C + 16 * slot] = Field("anim_length", "f", ring(slot, 2))
    return block


def _physics_block(who: str) -> Block:
    def local(world: World) -> complex:
        return getattr(world, who).position - _origin(world)

    def move(axis: complex) -> Callable[[Machine, World, float], None]:
        def set(_: Machine, world: World, value: float) -> None:
            getattr(world, who).position += (value - (local(world) / axis).real) * axis

        return set

    def half_turn(world: World) -> complex:
        return cmath.rect(1, _yaw(getattr(world, who).heading) / 2)

    def height(_: Machine, world: World) -> float:
        return ORIGIN_DEPTH - (world.hero.fallen if who == "hero" else 0)

    return {
        0x54: Field("facing", "f", lambda _, w: half_turn(w).imag),
        0x5C: Field("facing", "f", lambda _, w: half_turn(w).real),
        0x70: Field("local_x", "f", lambda _, w: local(w).real, move(1)),
        0x74: Field("local_z", "f", height),
        0x78: Field("local_y", "f", lambda _, w: local(w).imag, move(1j)),
        0x7C: Field("local_w", "f", lambda *_: 1),
    }


def _hp(who: str) -> Field:
    def set(_: Machine, world: World, value: int) -> None:
        if (body := getattr(world, who)).hp > 0:  # The dead stay dead.
            body.hp = max(value, 0)

    return Field("hp", "i", lambda _, w: getattr(w, who).hp, set)


def _set_stamina(_: Machine, world: World, value: int) -> None:
    world.hero.stamina = value


def _speed(name: str, format: str) -> Field:
    return Field(name, format, lambda m, _: getattr(m, name), lambda m, _, x: setattr(m, name, x))


_LOCKED_ON = Field("lock_on", "B", lambda _, w: w.camera.locked_on)
BLOCKS: dict[tuple[str, tuple[int, ...]], Block] = {
    (WORLD_CHR_MAN, HERO): {
        0xC9: _LOCKED_ON,
        0x6C0: Field("global_x", "f", lambda _, w: w.hero.position.real),
        0x6C4: Field("global_z", "f", lambda _, w: w.arena.height - w.hero.fallen),
        0x6C8: Field("global_y", "f", lambda _, w: w.hero.position.imag),
        0x6CC: Field("angle", "f", lambda _, w: _yaw(w.hero.heading)),
    },
    (WORLD_CHR_MAN, (*HERO, 0x190, 0x0)): {
        0x138: _hp("hero"),
        0x13C: Field("max_hp", "i", lambda _, w: w.character.hp),
        0x148: Field("fp", "i", lambda *_: FP),
        0x150: Field("max_fp", "i", lambda *_: FP),
        0x154: Field("stamina", "i", lambda _, w: math.ceil(w.hero.stamina), _set_stamina),
        0x158: Field("max_stamina", "i", lambda _, w: w.character.stamina),
    },
    (WORLD_CHR_MAN, (*HERO, 0x190, 0x18)): _animation_block(0),
    (WORLD_CHR_MAN, (*HERO, 0x190, 0x40)): {},  # The hero's poise is not simulated.
    (WORLD_CHR_MAN, (*HERO, 0x190, 0x68)): _physics_block("hero"),
    (TARGET_HOOK, ()): {0x60: Field("npc_param_id", "i", lambda _, w: w.boss_file.npc_param_id)},
    (TARGET_HOOK, (0x28,)): {0x124: Field("npc_id", "i", lambda _, w: w.boss_file.npc_id)},
    (TARGET_HOOK, (0x190, 0x0)): {
        0x138: _hp("boss"),
        0x13C: Field("max_hp", "i", lambda _, w: w.boss_file.hp),
    },
    (TARGET_HOOK, (0x190, 0x18)): _animation_block(1),
    (TARGET_HOOK, (0x190, 0x40)): {
        0x10: Field("stance", "f", lambda _, w: w.boss.stance),
        0x14: Field("max_stance", "f", lambda _, w: w.boss_file.stance.maximum),
        0x1C: Field("stance_timer", "f", lambda _, w: w.boss.stance_timer_s),
    },
    (TARGET_HOOK, (0x190, 0x68)): _physics_block("boss"),
    (GAME_SPEED, ()): {0x2CC: _speed("speed_value", "f"), 0x2D0: _speed("speed_flag", "B")},
    (GAME_DATA_MAN, (0x8,)): {0x101: Field("flasks", "B", lambda _, w: w.character.flasks)},
    (LOCK_TGT_MAN, ()): {0x2831: _LOCKED_ON},
}
FIELD_NAMES = sorted({field.name for block in BLOCKS.values() for field in block.values()})


class Address:
    """`size` bytes at the end of a chain."""

    def __init__(self, pattern: str, method: str, offsets: Sequence[int], size: int) -> None:
        pattern = " ".join("??" if "?" in byte else byte for byte in pattern.upper().split())
        *pointers, self._offset = offsets or [0]
        self._size, self._pattern = size, pattern
        self.hooked = method == "dll"
        block = BLOCKS.get((pattern, tuple(pointers)))
        self._exists = block is not None and self.hooked == (pattern == TARGET_HOOK)
        self._fields = {
            offset - self._offset: field
            for offset, field in (block or {}).items()
            if -struct.calcsize(field.format) < offset - self._offset < size
        }
        self._nonsense = random.Random(f"{pattern}{[*offsets]}").randbytes(size)

    def read(self, machine: Machine) -> bytes | None:
        with machine.now() as world:
            if not self._reachable(world):
                return None
            if self._moved(machine):
                return self._nonsense
            content = bytearray(4 + self._size + 4)  # with room for fields that overlap an end
            stranger = _STRANGER if self.hooked and machine.wrong_target else {}
            for offset, field in self._fields.items():
                value = stranger.get(field.name, field.get(machine, world))
                if stranger and field.name in ("anim_id", "current_anim"):
                    value = world.ring[0][0][0]
                struct.pack_into(f"<{field.format}", content, 4 + offset, value)
            return bytes(content[4:-4])

    def write(self, machine: Machine, content: bytes) -> bool:
        """A write to anything but HP, stamina, a position or the speed succeeds, to no effect."""
        with machine.now() as world:
            field = self._fields.get(0)
            if self._reachable(world) and field and field.set and not self._moved(machine):
                (value,) = struct.unpack_from(f"<{field.format}", content.ljust(4, b"\0"))
                if not abs(value) < 1e9:
                    return False
                field.set(machine, world, value)
            return self._reachable(world)

    def _reachable(self, world: World) -> bool:
        return self._exists and (world.loaded or self._pattern == GAME_SPEED)

    def _moved(self, machine: Machine) -> bool:
        moved = machine.faults.moved_fields
        return machine.faults.patched or any(x.name in moved for x in self._fields.values())
