"""Each episode's steps, compressed so that the page unpacks only the one that it shows."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from ranni_datasets.selection import Selection
from ranni_datasets.ui.console import progress
from ranni_datasets.ui.player import pack_tracks

UNKNOWN = np.iinfo(np.int32).min
# A column is multiplied by its scale and rounded. Rewards have no natural unit, so a scale of
# None keeps the bits of each float.
SCALES = {
    "time_s": 1000,
    "video_time_s": 1000,
    "boss_anim_id": 1,
    "hero_anim_id": 1,
    "dodge": 1,
    "damage_taken": 100,
    "damage_dealt": 100,
    "damage_taken_frac": 10_000,
    "damage_dealt_frac": 10_000,
    "hero_hp_frac": 1000,
    "boss_hp_frac": 1000,
    "hero_stamina_frac": 100,
    "dist_to_boss": 10,
    **{f"{who}_{axis}": 100 for who in ("hero", "boss") for axis in ("x", "y", "angle")},
    "reward": None,
    "e3b_bonus": None,
    "model_bonus": None,
    "actions": 1,
    "flags": 1,
}
WORD_COLUMNS = ("actions", "flags")  # stored as places in `Timelines.word_lists`
_SEPARATOR = "\x1f"


@dataclass
class Timelines:
    episodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    _places: dict[str, int] = field(default_factory=dict)

    @property
    def word_lists(self) -> list[list[str]]:
        return [joined.split(_SEPARATOR) if joined else [] for joined in self._places]

    def add(self, steps: pl.DataFrame) -> None:
        """`steps` holds whole episodes, in order."""
        numbered = steps.with_columns(self._numbered(steps[name]) for name in WORD_COLUMNS)
        tracks = {
            place: _whole_numbers(numbered[name], scale)
            for place, (name, scale) in enumerate(SCALES.items())
            if numbered[name].null_count() < len(steps)
        }
        starts = np.flatnonzero(steps["step"].to_numpy() == 0).tolist()
        for start, stop in zip(starts, [*starts[1:], len(steps)], strict=True):
            own = {place: track[start:stop] for place, track in tracks.items()}
            known = {place: track for place, track in own.items() if track.max() != UNKNOWN}
            self.episodes[steps["episode_id"][start]] = {
                "columns": list(known),
                "packed": pack_tracks(list(known.values())),
                "flag_steps": Counter(),
            }
        flags = steps.filter("flagged").select("episode_id", "flags").explode("flags")
        for id, flag, count in flags.group_by(pl.all(), maintain_order=True).len().rows():
            self.episodes[id]["flag_steps"][flag] = count

    def _numbered(self, words: pl.Series) -> pl.Series:
        joined = words.list.join(_SEPARATOR)
        for text in joined.drop_nulls().unique(maintain_order=True):
            self._places.setdefault(text, len(self._places))
        return joined.replace_strict(self._places, default=None, return_dtype=pl.Int32)


def pack_timelines(selection: Selection) -> Timelines:
    timelines = Timelines()
    with progress("Packing episodes", len(selection.episodes)) as report:
        for steps in selection.step_batches(list(SCALES)):
            timelines.add(steps)
            report(len(timelines.episodes))
    return timelines


def _whole_numbers(column: pl.Series, scale: int | None) -> np.ndarray:
    if scale is None:
        # Adding 0 turns -0, whose bits are those of UNKNOWN, into 0.
        values = column.cast(pl.Float32).to_numpy() + np.float32(0)
        return np.where(np.isnan(values), UNKNOWN, values.view(np.int32))
    scaled = (column.cast(pl.Float64) * scale).round()
    return scaled.cast(pl.Int32, strict=False).fill_null(UNKNOWN).to_numpy()
