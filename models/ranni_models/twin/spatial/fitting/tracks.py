"""Recordings in continuous time. An animation's own clock says exactly when it began."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from ranni_datasets.game.profile import HERO_ACTIONS, ID_PREFIX, Profile
from ranni_models.observations.raw import keys_down
from ranni_models.observations.spatial_tables import FIRST_STAGGER, hero_action_of

NEEDED = (
    *("read_time_s", "hero_x", "hero_y", "boss_x", "boss_y", "boss_angle", "boss_hp_frac"),
    *("boss_current_anim_id", "hero_current_anim_id", "boss_anim_time_s", "hero_anim_time_s"),
)
COLUMNS = (
    *NEEDED,
    *("damage_taken", "damage_dealt", "hero_hp", "hero_hp_frac", "boss_hp", "boss_stance"),
    *("hero_stamina", "hero_stamina_frac", "actions", "dodge", "key_delay_s", "release_delay_s"),
    *("terminated", "arena_distance"),
)
EPISODE_GAP_S = 1000  # between episodes, on the one time line
RESTART_S = 0.15  # A clock that falls this far behind has started again.
UNSEEN_S = 0.3  # No whole animation fits in a gap this short.
SAME_TIME_S = 0.04


class Runs(NamedTuple):
    """Each play of an animation, in order. Where `ended`, the next began at `end_s`."""

    kind: np.ndarray  # the boss's move, or the hero's action
    start_s: np.ndarray
    end_s: np.ndarray
    ended: np.ndarray

    @property
    def length_s(self) -> np.ndarray:
        return self.end_s - self.start_s

    @property
    def next_kind(self) -> np.ndarray:
        return np.where(self.ended, np.roll(self.kind, -1), -1)

    def at(self, time_s: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The run at each time, the seconds into it, and whether it is known to be playing."""
        run = (self.start_s.searchsorted(time_s, side="right") - 1).clip(0)
        into_s = time_s - self.start_s[run]
        return run, into_s, (into_s >= 0) & (time_s <= self.end_s[run])


class Hits(NamedTuple):
    time_s: np.ndarray
    damage: np.ndarray
    killed: np.ndarray  # and so its damage was cut short
    stagger: np.ndarray  # the hero's action; -1 with none, and then the time is only within a step


@dataclass(frozen=True)
class Tracks:
    rows: pl.DataFrame  # those that were read whole, with their `time_s` on the one time line
    step_s: float
    anim_ids: np.ndarray  # by move
    broken_move: int  # shown while its stance is broken; 0 if that was never seen
    moves: Runs
    actions: Runs
    hits: Hits

    def __getitem__(self, column: str) -> np.ndarray:
        return self.rows[column].cast(pl.Float64).to_numpy()

    @cached_property
    def time_s(self) -> np.ndarray:
        return self["time_s"]

    @cached_property
    def hero(self) -> np.ndarray:
        return self["hero_x"] + 1j * self["hero_y"]

    @cached_property
    def boss(self) -> np.ndarray:
        return self["boss_x"] + 1j * self["boss_y"]

    @cached_property
    def heading(self) -> np.ndarray:
        return np.unwrap(self["boss_angle"])

    @cached_property
    def distance(self) -> np.ndarray:
        return np.abs(self.hero - self.boss)

    @cached_property
    def keys(self) -> np.ndarray:
        return keys_down(self.rows)

    @cached_property
    def has_next(self) -> np.ndarray:
        """Whether the following row is one step later."""
        return np.diff(self.time_s, append=np.inf) < 1.5 * self.step_s

    @cached_property
    def contact(self) -> float:
        return float(np.quantile(self.distance, 0.02))

    def change(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.has_next, np.roll(values, -1) - values, np.nan)

    def at(self, values: np.ndarray, time_s: np.ndarray) -> np.ndarray:
        return np.interp(time_s, self.time_s, values)

    def row_at(self, time_s: np.ndarray) -> np.ndarray:
        return (self.time_s.searchsorted(time_s, side="right") - 1).clip(0)

    def offset_at(self, time_s: np.ndarray) -> np.ndarray:
        """The hero, in the boss's frame."""
        return self.at(self.hero - self.boss, time_s) * np.exp(-1j * self.at(self.heading, time_s))

    @classmethod
    def of(cls, steps: pl.DataFrame, profile: Profile, step_hz: float) -> Self:
        """`steps` has `COLUMNS`, as `Selection.steps` gives them."""
        length_s = pl.col("step").max() / step_hz + EPISODE_GAP_S
        in_episode_s = pl.col("read_time_s").fill_null(pl.col("step") / step_hz)
        steps = steps.with_columns(
            time_s=in_episode_s + pl.col("episode_id").rle_id() * length_s,
            flinching=profile.is_flinch(pl.col("boss_current_anim_id")),
        )
        rows = steps.filter(~pl.col("flagged")).drop_nulls(list(NEEDED))
        shown = rows.filter(~pl.col("flinching"))
        anim_ids = np.array([-1, *shown["boss_current_anim_id"].unique().sort()])
        move = anim_ids.searchsorted(shown["boss_current_anim_id"])
        is_broken = (shown["boss_stance"] <= 0).fill_null(False).to_numpy()
        broken = int(np.bincount(move[is_broken], minlength=1).argmax())
        # A broken stance is one run, even if its animation loops.
        moves = _with_usual_endings(_runs(shown, "boss", move, move == broken))
        action = hero_action_of(hero_ranges(profile), rows["hero_current_anim_id"].to_numpy())
        actions = _runs(rows, "hero", action, np.zeros(len(rows), bool))
        hits = _hits(steps.filter(pl.col("damage_taken") > 0), actions, 1 / step_hz)
        return cls(rows, 1 / step_hz, anim_ids, broken, moves, actions, hits)


def hero_ranges(profile: Profile) -> np.ndarray:
    """[range, (lowest id, highest id, action)]."""
    actions = [*(profile.hero_actions[x] for x in HERO_ACTIONS), *profile.hero.staggers.values()]
    return np.array(
        [
            (low % ID_PREFIX, high % ID_PREFIX, index)
            for index, action in enumerate(actions, 1)
            for low, high in action.anim_ids
        ],
        np.int32,
    )


def _runs(rows: pl.DataFrame, who: str, index: np.ndarray, loops: np.ndarray) -> Runs:
    time_s = rows["time_s"].to_numpy()
    onset_s = time_s - rows[f"{who}_anim_time_s"].to_numpy()
    restarts = (np.diff(onset_s, prepend=-np.inf) > RESTART_S) & ~(loops & np.roll(loops, 1))
    after_gap = np.diff(time_s, prepend=-np.inf) > EPISODE_GAP_S / 2
    first = np.flatnonzero((np.diff(index, prepend=-1) != 0) | restarts | after_gap)
    last_seen_s = time_s[np.append(first[1:], len(index)) - 1]
    # A misread id may claim to have begun before the run that it interrupts.
    start_s = np.maximum(onset_s[first], np.append(-np.inf, last_seen_s[:-1] - SAME_TIME_S))
    next_s = np.append(start_s[1:], np.inf)
    ended = next_s - last_seen_s < UNSEEN_S
    return Runs(index[first], start_s, np.where(ended, next_s, last_seen_s), ended)


def _with_usual_endings(runs: Runs) -> Runs:
    """An end that a flinch hid is known too, if the next run began when this move usually ends."""
    gap_s, ended = np.diff(runs.start_s, append=np.inf), runs.ended.copy()
    for move in np.unique(runs.kind):
        own = np.flatnonzero(runs.kind == move)
        usual_s = gap_s[own[runs.ended[own]]]
        ended[own] |= (np.abs(gap_s[own, None] - usual_s) < SAME_TIME_S).any(axis=1)
    return runs._replace(end_s=np.where(ended, runs.start_s + gap_s, runs.end_s), ended=ended)


def _hits(rows: pl.DataFrame, actions: Runs, step_s: float) -> Hits:
    """A hit starts a stagger, whose clock times it."""
    middle_s = rows["time_s"].to_numpy() + step_s / 2
    run, into_s, _ = actions.at(middle_s + 0.8 * step_s)
    timed = (actions.kind[run] >= FIRST_STAGGER) & (into_s < 1.6 * step_s)
    return Hits(
        np.where(timed, actions.start_s[run], middle_s),
        rows["damage_taken"].to_numpy(),
        rows["terminated"].fill_null(False).to_numpy(),
        np.where(timed, actions.kind[run], -1),
    )
