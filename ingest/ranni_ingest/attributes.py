"""Siphon's memory attributes as columns of `steps`. Arrays are floats, with NaN for unknown."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ranni_datasets.episodes.quality import impossible_hp, wrong_target_hp
from ranni_ingest.senses.evidence import usual
from ranni_ingest.senses.headings import hero_heading
from ranni_ingest.senses.layouts import UNPACKED

_AXES = "XYZ"
_DIRECT = {
    "NpcAnimId": "boss_anim_id",
    "HeroAnimId": "hero_anim_id",
    "HeroHp": "hero_hp",
    "NpcHp": "boss_hp",
    "HeroSp": "hero_stamina",
    "HeroFp": "hero_fp",
    **{f"HeroGlobalPos{axis}": f"hero_{axis.lower()}" for axis in _AXES},
}
ATTRIBUTES = [
    *_DIRECT,
    "HeroAngle",
    "HeroMaxHp",
    "HeroMaxSp",
    "HeroMaxFp",
    "NpcMaxHp",
    "NpcId",
    *(f"{name}Pos{axis}" for name in ("HeroLocal", "NpcGlobal") for axis in _AXES),
]


class MemoryColumns(NamedTuple):
    """Each array has one entry for each time that the game's memory was read."""

    columns: dict[str, np.ndarray]
    wrong_target: np.ndarray
    hp_lost: dict[str, np.ndarray]  # since the sample before, by damage column
    outcome: str
    impossible_hp: np.ndarray
    assumed: tuple[str, ...]  # `hero_angle`, where it is the game's own number


def boss_offset(values: Mapping[str, Any]) -> tuple[Any, Any, Any]:
    """The boss's position minus the hero's, as (x, y, height), from floats or arrays.

    An axis is NaN where one of its attributes is absent. Despite its name, NpcGlobalPos is in
    the same local frame as HeroLocalPos.
    """
    x, y, height = (
        values.get(f"NpcGlobalPos{axis}", np.nan) - values.get(f"HeroLocalPos{axis}", np.nan)
        for axis in _AXES
    )
    return x, y, height


def sensed_reads(samples: Sequence[Mapping[str, float]]) -> dict[str, np.ndarray]:
    names = (*ATTRIBUTES, *UNPACKED, "NpcParamId")
    return {name: np.array([x.get(name) for x in samples], float) for name in names}


def interpret(attributes: Mapping[str, np.ndarray], count: int) -> MemoryColumns:
    read = dict.fromkeys(ATTRIBUTES, np.full(count, np.nan)) | dict(attributes)
    columns = {column: read[name] for name, column in _DIRECT.items()}
    heading = hero_heading(read).columns
    columns |= heading or {"hero_angle": read["HeroAngle"]}
    assumed = () if heading or np.isnan(read["HeroAngle"]).all() else ("hero_angle",)
    offsets = dict(zip(_AXES, boss_offset(read), strict=True))
    columns |= {f"boss_{a.lower()}": read[f"HeroGlobalPos{a}"] + offsets[a] for a in _AXES}
    columns["dist_to_boss"] = np.hypot(offsets["X"], offsets["Y"])
    wrong_target = _unusual(read["NpcId"]) | _unusual(read["NpcMaxHp"])
    hero_wrong = impossible_hp(read["HeroHp"], "hero", read["HeroMaxHp"])
    boss_wrong = impossible_hp(read["NpcHp"], "boss", read["NpcMaxHp"]) & ~wrong_target
    hero_hp = np.where(hero_wrong, np.nan, read["HeroHp"])
    boss_hp = np.where(wrong_target | boss_wrong, np.nan, read["NpcHp"])
    boss_hp[wrong_target_hp(boss_hp)] = np.nan
    for name, amount, most in (
        ("hero_hp", hero_hp, read["HeroMaxHp"]),
        ("boss_hp", boss_hp, read["NpcMaxHp"]),
        ("hero_stamina", read["HeroSp"], read["HeroMaxSp"]),
        ("hero_fp", read["HeroFp"], read["HeroMaxFp"]),
    ):
        if (most > 0).any():
            columns[f"{name}_frac"] = (amount / np.where(most > 0, most, np.nan)).clip(0, 1)
    hp_lost = {"damage_taken": _drops(hero_hp), "damage_dealt": _drops(boss_hp)}
    outcome = _outcome(hero_hp, boss_hp)
    return MemoryColumns(columns, wrong_target, hp_lost, outcome, hero_wrong | boss_wrong, assumed)


def _unusual(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values) & (values != usual(values))


def _drops(hp: np.ndarray) -> np.ndarray:
    """The HP lost since the previous read. A loss in failed reads counts on the next good one."""
    known = ~np.isnan(hp)
    drops = np.full(len(hp), np.nan)
    drops[known] = (-np.diff(hp[known], prepend=hp[known][:1])).clip(0)
    return drops


def _outcome(hero_hp: np.ndarray, boss_hp: np.ndarray) -> str:
    """Decided by whose HP reaches 0 first. If neither does, the outcome is unknown."""
    falls = {
        outcome: np.flatnonzero((hp <= 0) & np.logical_or.accumulate(hp > 0))
        for outcome, hp in (("won", boss_hp), ("died", hero_hp))
    }
    firsts = {outcome: rows[0] for outcome, rows in falls.items() if len(rows)}
    return min(firsts, key=firsts.__getitem__, default="unknown")
