"""Attributes of the type `array`: one call reads several values, all at the same moment."""

import math
import struct
from collections.abc import Callable
from functools import partial

RING_SLOTS, SLOT_BYTES, NEWEST_SLOT_AT = 10, 16, 0xA4
MAX_ANIM_S = 3600
UNPACKED = (
    *(f"{side}{name}" for side in ("Hero", "Npc") for name in ("CurrentAnimId", "AnimTime")),
    "NpcYaw",
    "NpcStance",
    "NpcMaxStance",
    "HeroLockOn",
)


def _ring(side: str, content: bytes) -> dict[str, float]:
    (newest,) = struct.unpack_from("<i", content, NEWEST_SLOT_AT)
    if not 0 <= newest < RING_SLOTS:
        return {}
    anim_id, time_s = struct.unpack_from("<if", content, newest * SLOT_BYTES)
    time_s = time_s if 0 <= time_s < MAX_ANIM_S else math.nan
    return {f"{side}CurrentAnimId": anim_id, f"{side}AnimTime": time_s}


def _rotation(content: bytes) -> dict[str, float]:
    """A character stands upright, so its quaternion has only a part about the vertical."""
    _, vertical, _, real = struct.unpack_from("<4f", content)
    upright = abs(math.hypot(vertical, real) - 1) < 0.05
    return {"NpcYaw": 2 * math.atan2(vertical, real)} if upright else {}


def _stances(content: bytes) -> dict[str, float]:
    return dict(zip(("NpcStance", "NpcMaxStance"), struct.unpack_from("<2f", content), strict=True))


LAYOUTS: dict[str, Callable[[bytes], dict[str, float]]] = {
    "HeroAnimRing": partial(_ring, "Hero"),
    "NpcAnimRing": partial(_ring, "Npc"),
    "NpcRotation": _rotation,
    "NpcStances": _stances,
    "HeroLockOnByte": lambda content: {"HeroLockOn": struct.unpack_from("B", content)[0]},
}


def unpack(name: str, content: bytes) -> dict[str, float]:
    """Without the values that cannot be right."""
    try:
        return {key: x for key, x in LAYOUTS[name](content).items() if math.isfinite(x)}
    except struct.error:
        return {}
