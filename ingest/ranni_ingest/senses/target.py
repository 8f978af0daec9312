"""The boss's stance, which boss it is, and whether the hero is locked on to it."""

import numpy as np

from ranni_ingest.senses.evidence import (
    FORWARD_RUN,
    SIDEWAYS_RUNS,
    Reads,
    Sensed,
    direction_to_boss,
    hero_does,
    share,
    usual,
)
from ranni_ingest.senses.headings import hero_heading

MAX_STANCE = 1_000  # Radahn's is 200.
MIN_LOCKED_SAMPLES = 3
FACING_COSINE = 0.85  # about 30 degrees


def stance(read: Reads) -> Sensed:
    """It must fall with the hero's blows, and only then."""
    full = usual(read["NpcMaxStance"])
    sane = (read["NpcMaxStance"] == full) & (np.abs(read["NpcStance"]) <= full)
    if not (1 <= full <= MAX_STANCE and share(sane[~np.isnan(read["NpcStance"])]) >= 0.8):
        return Sensed({}, "not a stance within a steady maximum")
    rows = np.flatnonzero(sane)
    known_hp = np.flatnonzero(~np.isnan(read["NpcHp"]))
    blows = np.zeros(len(sane))
    blows[known_hp[1:]] = np.diff(read["NpcHp"][known_hp]) < 0
    values = read["NpcStance"][rows]
    fell, struck = np.diff(values) < 0, np.diff(blows.cumsum()[rows]) > 0
    falls = fell[struck & (values[:-1] > 0)]  # A broken stance can fall no further.
    strays = (fell & ~struck).sum()
    evidence = f"of {full:g}; fell at {falls.sum()} of {len(falls)} blows, and {strays} other times"
    if share(falls) < 0.6 or strays > falls.sum() / 4:
        return Sensed({}, evidence)
    values = np.where(sane, read["NpcStance"], np.nan)
    return Sensed({"boss_stance": values, "boss_stance_frac": (values / full).clip(0, 1)}, evidence)


def which_boss(read: Reads) -> Sensed:
    """Its row of the game's NpcParam table starts with the same model number as its NpcId."""
    param_id, npc_id = usual(read["NpcParamId"]), usual(read["NpcId"])
    proved = npc_id > 0 and param_id // 10_000 == npc_id // 100
    columns = {"npc_param_id": np.array([int(param_id)], object)} if proved else {}
    return Sensed(columns, f"NpcParam {param_id:.0f}, for NpcId {npc_id:.0f}")


def lock_on(read: Reads) -> Sensed:
    """While it is on, a running hero faces the boss. Only then can the hero run sideways."""
    flag = read["HeroLockOn"]
    if not np.isin(flag[~np.isnan(flag)], (0, 1)).all():
        return Sensed({}, "neither 0 nor 1")
    if (heading := hero_heading(read).columns.get("hero_angle")) is None:
        return Sensed({}, "needs the hero's facing")
    facing = np.cos(heading - direction_to_boss(read))
    # The flag and the heading may be read on different steps.
    last_read = np.maximum.accumulate(np.where(np.isnan(flag), 0, np.arange(len(flag))))
    running = hero_does(read, FORWARD_RUN, *SIDEWAYS_RUNS)
    locked = (flag[last_read] == 1) & running & ~np.isnan(facing)
    faces = share(facing[locked] > FACING_COSINE)
    sideways_while_off = (hero_does(read, *SIDEWAYS_RUNS) & (flag == 0)).sum()
    proved = locked.sum() >= max(MIN_LOCKED_SAMPLES, 5 * sideways_while_off) and faces >= 0.7
    evidence = f"the hero faces the boss in {faces:.0%} of {locked.sum()} reads with it on"
    return Sensed({"locked_on": flag} if proved else {}, evidence)
