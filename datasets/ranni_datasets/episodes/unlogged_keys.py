"""Recordings whose key log missed the player's dodges: Siphon logs no gamepad or unbound key."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from ranni_datasets.episodes.episode import Episode
from ranni_datasets.game.profile import HeroProfile, load_profile
from ranni_datasets.ui.console import note
from ranni_datasets.util.spans import true_spans

MIN_ROLL_S = 0.4  # anything shorter is a misread
MAX_PRESS_TO_ROLL_S = 2.0  # a press is buffered through a stagger
MIN_UNEXPLAINED_ROLLS, MIN_UNEXPLAINED_SHARE = 3, 1 / 3


def misses_dodges(
    hero_anim_id: np.ndarray, dodge: np.ndarray, hero: HeroProfile, step_hz: float
) -> bool:
    """Whether rolls begin with no press before them. Arrays are floats, with NaN for unknown."""
    starts, stops = true_spans(hero.is_rolling(hero_anim_id)).T
    reach_steps = round(MAX_PRESS_TO_ROLL_S * step_hz)
    starts = starts[(stops - starts >= MIN_ROLL_S * step_hz) & (starts >= reach_steps)]
    presses_so_far = np.append(0, np.cumsum(dodge != 0))  # An unknown row may hold a press.
    unexplained = int((presses_so_far[starts + 1] == presses_so_far[starts - reach_steps]).sum())
    if not (dodge > 0).any():
        return unexplained > 0
    return unexplained >= max(MIN_UNEXPLAINED_ROLLS, MIN_UNEXPLAINED_SHARE * len(starts))


def without_unlogged_keys(episodes: Iterable[Episode], workspace: Path) -> Iterator[Episode]:
    """Make `dodge` null where the log missed it, and `actions` too if it has no key at all."""
    hero_for = cache(lambda boss: load_profile(boss, workspace).hero)
    return (_checked(episode, hero_for) for episode in episodes)


def _checked(episode: Episode, hero_for: Callable[[str], HeroProfile]) -> Episode:
    summary, steps = episode.summary, episode.steps
    by_program = summary["dodge_prob"] or summary["policy"] not in (None, "human")
    if by_program or summary["presses"] is None:
        return episode
    anim_id, dodge = (steps[x].cast(pa.float64()).to_numpy() for x in ("hero_anim_id", "dodge"))
    if not misses_dodges(anim_id, dodge, hero_for(summary["boss"]), summary["step_hz"]):
        return episode
    note(
        f"{summary['source_name']} shows rolls with no dodge key before them, so its presses are "
        "stored as unknown. A gamepad is not logged. For another key, pass --keybinds."
    )
    has_keys = len(steps["actions"].combine_chunks().flatten()) > 0
    unknown = ("dodge", "dodge_prob", *([] if has_keys else ["actions"]))
    episode = episode.with_columns(**{x: pa.nulls(len(steps), steps[x].type) for x in unknown})
    return episode._replace(summary=summary | {"presses": None, "dodge_prob": None})
