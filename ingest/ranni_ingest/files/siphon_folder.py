"""A Siphon recording folder: one row for each video frame, at that frame's own time."""

import shutil
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ranni_datasets.episodes.episode import Episode
from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import is_dodge
from ranni_datasets.ui.console import note
from ranni_datasets.util.csv import LINE, read_text_table
from ranni_datasets.util.files import sha256_of
from ranni_ingest.attributes import ATTRIBUTES, interpret
from ranni_ingest.files.options import ImportOptions, measured_hz
from ranni_ingest.user_files import ARROWS
from ranni_ingest.video import frame_times_s

VIDEO, MEMORY, INPUTS = "video.mp4", "memory_data.csv", "inputs.csv"
STALE_S = 0.5  # an older reading says nothing about a frame
CLOCK_MISMATCH_S = 3600
TIME = "timestamp_us"
_EVENT_COLUMNS = ("event_type", "key_or_button")


def read_recording(folder: Path, options: ImportOptions) -> Episode:
    video_s = frame_times_s(folder / VIDEO)
    time_s = video_s - video_s[0]
    columns = {"time_s": time_s, "video_time_s": video_s}
    details: dict[str, Any] = {"outcome": "unknown"}
    assumed: tuple[str, ...] = ()
    memory = read_log(folder / MEMORY, ATTRIBUTES)
    if memory is None:
        note(f"{folder.name} has no memory data, so it gets its video and no state or keys.")
    else:
        # No file links the video's clock to the logs', but they start within a frame of each other.
        edges_us = memory[TIME][0] + np.round(1e6 * np.append(time_s, 2 * time_s[-1] - time_s[-2]))
        state, details = _state_at(edges_us, memory)
        actions = actions_between(edges_us, folder / INPUTS, options.bindings)
        columns |= state | dodge_column(actions)
        details |= {"actions": actions, "keybinds": options.bindings if actions else None}
        assumed = ("video_offset", *(["keybinds"] if actions and not options.keybinds else []))
        assumed += details.pop("assumed")
    episode = options.episode(
        columns,
        "siphon",
        folder,
        measured_hz=measured_hz(time_s),
        assumed=assumed,
        content_hash=sha256_of(folder / VIDEO),
        **details,
    )
    return episode._replace(write_video=partial(shutil.copyfile, folder / VIDEO))


def dodge_column(actions: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    masks = [mask for action, mask in actions.items() if is_dodge(action)]
    return {"dodge": np.any(masks, axis=0)} if masks else {}


def read_log(path: Path, names: Collection[str], text: Collection[str] = ()) -> pl.DataFrame | None:
    if not path.exists() or not path.stat().st_size:
        return None
    log = read_text_table(path, {name: name for name in (TIME, *names)}, text)
    if missing := [name for name in (TIME, *text) if name not in log.columns]:
        raise RanniError(f"{path} has no {missing[0]} column. Restore the original file.")
    if log[TIME].has_nulls():
        line = log.filter(pl.col(TIME).is_null())[LINE][0]
        raise RanniError(f"{path}, line {line}: {TIME} is empty. Remove that line.")
    return log.sort(TIME, maintain_order=True) if len(log) or text else None


def _state_at(edges_us: np.ndarray, memory: pl.DataFrame) -> tuple[dict[str, np.ndarray], dict]:
    """Each frame gets the last reading before it, and the damage read before the next frame."""
    read_us, frames = memory[TIME].to_numpy(), len(edges_us) - 1
    samples = interpret({name: memory[name].to_numpy() for name in memory.columns}, len(memory))
    latest = read_us.searchsorted(edges_us[:-1], side="right") - 1
    fresh = edges_us[:-1] - read_us[latest] <= STALE_S * 1e6
    columns = {name: np.where(fresh, x[latest], np.nan) for name, x in samples.columns.items()}
    frame_before = (edges_us.searchsorted(read_us, side="left") - 1).clip(0, frames - 1)
    for name, lost in samples.hp_lost.items():
        if not np.isnan(lost).all():
            damage = np.bincount(frame_before, np.nan_to_num(lost), frames)
            columns[name] = np.where(fresh | (damage > 0), damage, np.nan)
    columns["terminated"] = (np.arange(frames) == frames - 1) & (samples.outcome != "unknown")
    suspect = {
        "missed_step": ~fresh,
        "wrong_target_id": fresh & samples.wrong_target[latest],
        "impossible_hp": fresh & samples.impossible_hp[latest],
    }
    return columns, {"outcome": samples.outcome, "suspect": suspect, "assumed": samples.assumed}


def actions_between(
    edges_us: np.ndarray, path: Path, bindings: dict[str, str]
) -> dict[str, np.ndarray]:
    """An action is on for a frame if its key was down at any time before the next frame.

    The log holds everything that was typed, in any window. Only bound keys leave this function.
    """
    events = read_log(path, _EVENT_COLUMNS, _EVENT_COLUMNS)
    if events is None:
        return {}
    if len(events) and abs(events[TIME][0] - edges_us[0]) > CLOCK_MISMATCH_S * 1e6:
        note(f"{path} is on another clock than the memory data, so its keys stay unknown.")
        return {}
    kind, name = (pl.col(column).str.to_uppercase() for column in _EVENT_COLUMNS)
    events = events.filter(kind.str.contains("_(DOWN|UP)$"))
    if len(unnamed := events.filter(name.is_null())):
        raise RanniError(f"{path}, line {unnamed[LINE][0]}: the key has no name. Remove that line.")
    events = events.select(
        TIME,
        down=kind.str.ends_with("DOWN"),
        key=pl.when(kind.str.starts_with("KEY")).then(name.replace(ARROWS)).otherwise(name),
    )
    actions = {action: np.zeros(len(edges_us) - 1, bool) for action in bindings.values()}
    for key, action in bindings.items():
        at_us, down = (
            x.to_numpy() for x in events.filter(pl.col("key") == key).select(TIME, "down")
        )
        held = np.append(False, down)[at_us.searchsorted(edges_us[:-1], side="right")]
        tapped = np.diff(at_us[down].searchsorted(edges_us, side="left")) > 0
        actions[action] |= held | tapped
    return actions
