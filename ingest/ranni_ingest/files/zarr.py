"""The zarr datasets of dhmnr/ProjectRanni. Their frames are encoded as video."""

import hashlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ranni_datasets.episodes.episode import MAX_EPISODE_STEPS, Episode
from ranni_datasets.errors import RanniError, import_extra
from ranni_datasets.ui.console import tracked
from ranni_datasets.util.files import read_json
from ranni_ingest.attributes import interpret
from ranni_ingest.files.options import ImportOptions
from ranni_ingest.files.siphon_folder import dodge_column
from ranni_ingest.video import encode_frames

MAX_ARRAY_BYTES = 256 * 2**20  # of a table, a frame or a chunk
EXACT_IN_FLOAT32 = 2**24
_COMPRESSORS = (None, "blosc", "zstd", "zlib", "gzip", "lz4")


def read_zarr(path: Path, options: ImportOptions) -> Iterator[Episode]:
    folders = [folder for folder in path.glob("episode_*") if folder.name[8:].isdecimal()]
    if not folders:
        raise RanniError(f"{path} has no episode_N groups, so it holds no recordings.")
    for folder in tracked(sorted(folders, key=lambda folder: int(folder.name[8:])), path.name):
        try:
            yield _episode(path, folder, options)
        except (AttributeError, KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
            raise RanniError(
                f"{folder} is not a readable episode ({error!r}). Leave it out."
            ) from error


def _episode(root: Path, folder: Path, options: ImportOptions) -> Episode:
    attrs = read_json(root / ".zattrs") | read_json(folder / ".zattrs")
    preprocessed = (folder / "raw_state").exists()
    names = (not preprocessed and attrs.get("state_attributes")) or attrs["attributes"]
    state = _open(folder / ("raw_state" if preprocessed else "state"))[:].astype(float)
    pressed = _open(folder / "actions")[:].astype(bool)
    attributes = dict(zip(names, state.T, strict=True))
    for name in {"HeroAnimId", "NpcAnimId"} & set(attributes):  # Larger ids were stored rounded.
        attributes[name] = np.where(attributes[name] > EXACT_IN_FLOAT32, np.nan, attributes[name])
    actions: dict[str, np.ndarray] = {}
    for key, mask in zip(attrs.get("action_keys") or attrs["keys"], pressed.T, strict=True):
        action = options.bindings.get(key) or str(key)
        if action in options.bindings.values() or not key.isupper():  # never an unbound key
            actions[action] = actions.get(action, False) | mask
    samples = interpret(attributes, len(state))
    step, fps = np.arange(len(state)), float(attrs["fps"])
    frames: Any = _open(folder / "frames") if (folder / "frames").exists() else np.empty(0)
    columns = samples.columns | dodge_column(actions)
    columns |= {name: np.append(lost[1:], np.nan) for name, lost in samples.hp_lost.items()}
    columns["video_time_s"] = np.where(step < frames.shape[0], step / fps, np.nan)
    columns["terminated"] = (step == len(state) - 1) & (samples.outcome != "unknown")
    episode = options.episode(
        columns,
        "zarr",
        root,
        part=folder.name,
        measured_hz=fps,
        assumed=("time_s", *samples.assumed),
        outcome=samples.outcome,
        actions=actions,
        suspect={"wrong_target_id": samples.wrong_target, "impossible_hp": samples.impossible_hp},
        content_hash=hashlib.sha256(state.tobytes() + pressed.tobytes()).hexdigest(),
    )

    def write_video(path: Path) -> None:
        try:
            pictures = (np.moveaxis(frames[i], 0, -1) for i in range(frames.shape[0]))
            encode_frames(pictures, fps, path)
        except (RuntimeError, ValueError) as error:
            raise RanniError(f"{folder} has unreadable frames ({error}). Leave it out.") from error

    return episode._replace(write_video=write_video) if frames.shape[0] else episode


def _open(folder: Path) -> Any:
    """An array names its own codecs, and one of zarr's is pickle, so they are checked first."""
    layout = read_json(folder / ".zarray")
    compressor = (layout["compressor"] or {}).get("id")
    if (
        layout["filters"]
        or compressor not in _COMPRESSORS
        or np.dtype(layout["dtype"]).kind not in "biuf"
    ):
        raise RanniError(f"{folder} does not hold plain compressed numbers, and was refused.")
    shape, item_bytes = layout["shape"], np.dtype(layout["dtype"]).itemsize
    at_once = max(math.prod(shape if len(shape) == 2 else shape[1:]), math.prod(layout["chunks"]))
    if shape[0] > MAX_EPISODE_STEPS or at_once * item_bytes > MAX_ARRAY_BYTES:
        raise RanniError(f"{folder} has the shape {shape}, far more than an episode holds.")
    return import_extra("zarr", "zarr").open_array(folder, mode="r", zarr_format=2)
