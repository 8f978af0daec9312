"""Finding the suspect rows of one episode. Columns are float arrays, with NaN for unknown."""

from collections.abc import Mapping

import numpy as np

FLAG_REASONS = {
    "never_engaged": "the boss never changes animation, so the fight did not start",
    "starts_dead": "the hero has no HP on the first row, so the reset failed",
    "impossible_hp": "HP is negative or too large, so the memory addresses may be out of date",
    "wrong_target_hp": "another character's HP was read as the boss's",
    "wrong_target_anim": "another character's animation was read as the boss's",
    "wrong_target_id": "the game reports another character as the target",
    "distance_spike": "the distance jumps away for one step and comes back",
    "missed_step": "the game could not be read in time for this step",
    "hud_hidden": "the hero's or the boss's HP cannot be read, as in a cutscene",
    "hud_unreadable": "the HP bars cannot be read for most of the attempt",
    "unsure_label": "the model that labelled this animation was unsure of it",
    "teleported": "the hero left the arena, and was put back",
}

WHOLE_EPISODE_FLAGS = ("never_engaged", "starts_dead", "hud_unreadable")  # if on the first row

MIN_IDLE_STEPS = 200
HP_JUMP_SHARE = 0.15
MAX_HP = {"hero": 10_000, "boss": 500_000}  # several times what the game allows
MAX_MISREAD_SHARE = 0.25  # of rows; with more, the rest cannot be trusted either
SPIKE_DISTANCE = 5.0
ANIM_FAMILY = 1_000_000  # a character's animations share their leading digits
MAX_GLITCH_STEPS = 2


def flag_episode(
    columns: Mapping[str, np.ndarray], suspect: Mapping[str, np.ndarray]
) -> tuple[list[str], dict[str, np.ndarray]]:
    """The flags of the whole episode, and a row mask for each row flag, including `suspect`."""
    boss_anim = columns["boss_anim_id"]
    idle = len(boss_anim) >= MIN_IDLE_STEPS and bool((boss_anim == boss_anim[0]).all())
    dead_so_far = np.logical_and.accumulate(columns["hero_hp"] == 0)
    hero_wrong, boss_wrong = (impossible_hp(columns[f"{who}_hp"], who) for who in MAX_HP)
    rows = {
        "never_engaged": np.full(len(boss_anim), idle),
        "starts_dead": dead_so_far,
        "impossible_hp": hero_wrong | boss_wrong,
        "wrong_target_hp": wrong_target_hp(np.where(boss_wrong, np.nan, columns["boss_hp"])),
        "wrong_target_anim": _wrong_target_anim(boss_anim, columns["hero_anim_id"]),
        "distance_spike": _distance_spike(columns["dist_to_boss"]),
    }
    rows |= {flag: mask | rows.get(flag, False) for flag, mask in suspect.items()}
    own = [flag for flag in WHOLE_EPISODE_FLAGS if flag in rows and rows[flag][0]]
    return own + ["impossible_hp"] * int(rows["impossible_hp"].mean() > MAX_MISREAD_SHARE), rows


def impossible_hp(hp: np.ndarray, who: str, full_hp: np.ndarray | float = np.nan) -> np.ndarray:
    """Where the HP of the "hero" or the "boss" is negative, or more than it can have."""
    return (hp < 0) | (hp > MAX_HP[who]) | ((hp > full_hp) & (full_hp > 0))


def wrong_target_hp(boss_hp: np.ndarray) -> np.ndarray:
    """Rows far from the running median. Real boss HP only falls, so it equals that median."""
    wrong = np.zeros(len(boss_hp), bool)
    known = ~np.isnan(boss_hp)
    hp = boss_hp[known]
    if len(hp) > 2 * MAX_GLITCH_STEPS and np.ptp(hp) > HP_JUMP_SHARE * hp.max():
        typical = _running_median(hp, reach_steps=4)
        killed = np.logical_and.accumulate(hp[::-1] <= 0)[::-1]
        wrong[known] = (np.abs(hp - typical) > HP_JUMP_SHARE * typical.max()) & ~killed
    return wrong


def _wrong_target_anim(boss_anim: np.ndarray, hero_anim: np.ndarray) -> np.ndarray:
    family = boss_anim // ANIM_FAMILY
    known = ~np.isnan(family)
    if not known.any():
        return known
    foreign = known & (family != np.median(family[known]))
    # A boss may play a shared animation, but not for just a step or two.
    lasting = _running_median(foreign, reach_steps=MAX_GLITCH_STEPS) if foreign.any() else foreign
    return foreign & (~lasting | (boss_anim == hero_anim))


def _distance_spike(distance: np.ndarray) -> np.ndarray:
    spike = np.zeros(len(distance), bool)
    before, now, after = distance[:-2], distance[1:-1], distance[2:]
    spike[1:-1] = (now > np.maximum(before, after) + SPIKE_DISTANCE) | (
        now < np.minimum(before, after) - SPIKE_DISTANCE
    )
    return spike


def _running_median(values: np.ndarray, reach_steps: int) -> np.ndarray:
    padded = np.pad(values, reach_steps, mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach_steps + 1)
    return np.sort(windows, axis=1)[:, reach_steps]
