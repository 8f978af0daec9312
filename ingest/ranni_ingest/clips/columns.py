"""An attempt's readings as columns of `steps`: smoothed bars, hits and heals."""

import numpy as np
from scipy import ndimage

from ranni_datasets.util.spans import true_spans
from ranni_ingest.clips.attempts import MAX_DIP_S, steps_in, without_dips, without_spikes
from ranni_ingest.clips.bars import CAP_PX, FULL_BOSS_PX
from ranni_ingest.clips.layout import Layout

LENGTH_WINDOW_S = 2
LENGTH_DOUBT, FAINT_LENGTH_DOUBT = 0.04, 0.3  # how far off a length may be read
FAINT_RIM_CONTRAST = 35
MAX_HERO_DIP_S = 0.7  # A flask can undo a hit sooner than a boss can.
MAX_UNSEEN_S = 1  # A change while a bar was hidden for longer cannot be timed.
HEAL_PAUSE_S = 0.4  # Rises this close together are one heal.
MISREAD = 0.05  # of a bar
JITTER_PX = 2.5
MIN_HERO_CHANGE_PX, MIN_BOSS_CHANGE_PX = CAP_PX + 2, FULL_BOSS_PX + 0.5


def attempt_columns(
    readings: np.ndarray, outcome: str, step_hz: float, layout: Layout
) -> dict[str, np.ndarray]:
    """Row t's damage and healing are what followed it. Unknown is NaN."""
    hero, length_px = _share(readings["hp"], step_hz)
    hero = _plausible(hero, MAX_HERO_DIP_S, step_hz)
    boss = _plausible(readings["boss"].astype(float), MAX_DIP_S, step_hz)
    boss_px = np.full(len(boss), layout.boss.end - layout.boss.start)
    taken = _losses(hero, length_px, MIN_HERO_CHANGE_PX, step_hz)
    dealt = _losses(boss, boss_px, MIN_BOSS_CHANGE_PX, step_hz)
    if outcome == "died":  # The last blow may have fallen after the bar went.
        taken[-1] = hero[-1]
    elif outcome == "won":
        dealt[-1] = boss[-1]
    return {
        "hero_hp_frac": hero,
        "boss_hp_frac": boss,
        "hero_fp_frac": _share(readings["fp"], step_hz)[0],
        "hero_stamina_frac": _share(readings["stamina"], step_hz)[0],
        "damage_taken_frac": taken,
        "damage_taken": np.round(taken * length_px / layout.hp_px_per_point),
        "damage_dealt_frac": dealt,
        "healed_frac": _losses(-hero, length_px, MIN_HERO_CHANGE_PX, step_hz, HEAL_PAUSE_S),
        "terminated": (np.arange(len(boss)) == len(boss) - 1) & (outcome != "unknown"),
    }


def hidden_rows(columns: dict[str, np.ndarray], step_hz: float) -> np.ndarray:
    """Rows of a cutscene or a long overlay, and rows that hold a change that was not seen."""
    changed = np.fmax(columns["damage_taken_frac"], columns["healed_frac"]) > 0
    hidden = changed & np.isnan(columns["hero_hp_frac"])
    for start, stop in true_spans(np.isnan(columns["boss_hp_frac"])):
        hidden[start:stop] |= stop - start > steps_in(MAX_UNSEEN_S, step_hz)
    return hidden


def _share(bar: np.ndarray, step_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """The share that is filled, and the length.

    The scene can hide the end of an empty track, so the attempt's usual length stands unless a
    lasting difference is too great to be a misreading, as when a buff raises the maximum.
    """
    filled, length, contrast = bar.astype(float).T
    known = np.flatnonzero(~np.isnan(length))
    if len(known):
        window = steps_in(LENGTH_WINDOW_S, step_hz) | 1
        lasting = ndimage.median_filter(length[known], window, mode="nearest")
        usual = np.median(lasting)
        doubt = np.where(contrast[known] < FAINT_RIM_CONTRAST, FAINT_LENGTH_DOUBT, LENGTH_DOUBT)
        lasting = np.where(np.abs(lasting / usual - 1) < doubt, usual, lasting)
        length = np.interp(np.arange(len(bar)), known, lasting)
    return np.where(length - filled < CAP_PX, 1, filled / length), length


def _plausible(share: np.ndarray, dip_s: float, step_hz: float) -> np.ndarray:
    """Readings that jump away and come back become unknown, and the rest are smoothed."""
    rows = np.flatnonzero(~np.isnan(share))
    unseen = np.flatnonzero(np.diff(rows) > steps_in(MAX_UNSEEN_S, step_hz))
    for known in np.split(rows, unseen + 1) if len(rows) else ():
        steady = without_spikes(share[known], step_hz)
        misread = np.abs(without_dips(steady, dip_s, step_hz) - share[known]) > MISREAD
        share[known] = np.where(misread, np.nan, steady)
    return share


def _losses(
    share: np.ndarray, length_px: np.ndarray, min_px: float, step_hz: float, pause_s: float = 0
) -> np.ndarray:
    """The total of each drop, on the row before it began. A drop may last several rows.

    A drop while the bar was hidden for long goes on the last hidden row.
    """
    losses, known = np.full(len(share), np.nan), np.flatnonzero(~np.isnan(share))
    timed = np.diff(known) <= steps_in(MAX_UNSEEN_S, step_hz)
    falls, before = -np.diff(share[known]), known[:-1]
    rows = np.where(timed, before, known[1:] - 1)
    losses[before[timed]] = 0
    falling = falls * length_px[before] > JITTER_PX
    for start, stop in true_spans(~falling):
        falling[start:stop] = start > 0 and stop < len(falls) and stop - start < pause_s * step_hz
    for start, stop in true_spans(falling):
        fall = falls[start:stop].clip(0)
        if fall.sum() * length_px[before[start]] > min_px:
            losses[rows[start + (fall > fall.max() / 4).argmax()]] = fall.sum()
    return losses
