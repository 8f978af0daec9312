"""An attempt's readings as columns of `steps`: bars, hits and heals."""

import numpy as np

from ranni_datasets.util.spans import true_spans
from ranni_ingest.clips.attempts import MAX_DIP_S, without_dips
from ranni_ingest.clips.bars import CAP_PX, FULL_BOSS_PX
from ranni_ingest.clips.layout import Layout

HEAL_PAUSE_S = 0.4  # Rises this close together are one heal.
MISREAD = 0.05  # of a bar
MAX_UNREAD_SHARE = 0.5  # of rows; with more, the whole attempt is flagged
JITTER_PX = 2.5
MIN_HERO_CHANGE_PX, MIN_BOSS_CHANGE_PX = CAP_PX + 2, FULL_BOSS_PX + 0.5


def attempt_columns(
    readings: np.ndarray, outcome: str, step_hz: float, layout: Layout
) -> dict[str, np.ndarray]:
    """Row t's damage and healing are what followed it. Unknown is NaN."""
    hero, length_px = _dead_stay_dead(_share(readings["hp"])), readings["hp"][:, 1]
    # An attempt that begins with a rise begins at an editor's cut, which blurs into it.
    hero[:-1][np.logical_and.accumulate(np.diff(hero) > 0)] = np.nan
    boss = _without_comebacks(readings["boss"].astype(float), step_hz)
    boss_px = np.full(len(boss), layout.boss.end - layout.boss.start)
    taken = _losses(hero, length_px, MIN_HERO_CHANGE_PX, step_hz)
    dealt = _losses(boss, boss_px, MIN_BOSS_CHANGE_PX, step_hz)
    seen = np.flatnonzero(~np.isnan(boss))
    regrouped = seen[1:][np.diff(readings["boss_bars"][seen]) != 0]
    dealt[regrouped - 1] = np.nan  # The mean is of other bosses from there on.
    if outcome == "died":  # The last blow may have fallen after the bar went.
        taken[-1] = hero[-1]
    elif outcome == "won":
        dealt[-1] = boss[-1]
    return {
        "hero_hp_frac": hero,
        "boss_hp_frac": boss,
        "hero_fp_frac": _share(readings["fp"]),
        "hero_stamina_frac": _share(readings["stamina"]),
        "damage_taken_frac": taken,
        "damage_taken": np.round(taken * length_px / layout.hp_px_per_point),
        "damage_dealt_frac": dealt,
        "healed_frac": _losses(-hero, length_px, MIN_HERO_CHANGE_PX, step_hz, HEAL_PAUSE_S),
        "terminated": (np.arange(len(boss)) == len(boss) - 1) & (outcome != "unknown"),
    }


def unread_rows(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The rows of each flag: those that lack either HP, and all rows if most do."""
    hidden = np.isnan(columns["hero_hp_frac"] + columns["boss_hp_frac"])
    mostly = np.full(len(hidden), hidden.mean() > MAX_UNREAD_SHARE)
    return {"hud_hidden": hidden, "hud_unreadable": mostly}


def _share(bar: np.ndarray) -> np.ndarray:
    filled_px, length_px = bar.astype(float).T
    return np.where(length_px - filled_px < CAP_PX, 1, filled_px / length_px)


def _dead_stay_dead(hero: np.ndarray) -> np.ndarray:
    """An empty bar before a later sign of life was a sliver too thin to read."""
    lives_on = np.logical_or.accumulate(hero[::-1] > 0)[::-1]
    return np.where(lives_on & (hero == 0), np.nan, hero)


def _without_comebacks(boss: np.ndarray, step_hz: float) -> np.ndarray:
    """A level that the boss is back above within moments was misread."""
    rows = np.flatnonzero(~np.isnan(boss))
    for known in np.split(rows, np.flatnonzero(np.diff(rows) > step_hz) + 1) if len(rows) else ():
        boss[known[without_dips(boss[known], MAX_DIP_S, step_hz) - boss[known] > MISREAD]] = np.nan
    return boss


def _losses(
    share: np.ndarray, length_px: np.ndarray, min_px: float, step_hz: float, pause_s: float = 0
) -> np.ndarray:
    """The total of each drop, on the row before it began. A drop may last several rows.

    A drop while the bar was hidden may be several, so it goes on the last hidden row, which is
    flagged.
    """
    losses, known = np.full(len(share), np.nan), np.flatnonzero(~np.isnan(share))
    falls, before, rows = -np.diff(share[known]), known[:-1], known[1:] - 1
    losses[before[before == rows]] = 0
    emptied = (falls > 0) & (share[known[1:]] == 0)
    falling = falls * length_px[before] > JITTER_PX
    for start, stop in true_spans(~falling):
        falling[start:stop] = start > 0 and stop < len(falls) and stop - start < pause_s * step_hz
    for start, stop in true_spans(falling):
        fall = falls[start:stop].clip(0)
        if fall.sum() * length_px[before[start]] > min_px or emptied[start:stop].any():
            losses[rows[start + (fall > fall.max() / 4).argmax()]] = fall.sum()
    return losses
