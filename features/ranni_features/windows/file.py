"""dhmnr/ProjectRanni's `dodge_windows.json`. Its times are of the roll's onset, not the press."""

import json
from collections import defaultdict
from pathlib import Path

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat

from ranni_datasets.catalog import find_workspace
from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import DEFAULT_BOSS, USUAL_STEP_HZ, Profile, load_profile
from ranni_datasets.outputs import output_file
from ranni_datasets.storage.store import Workspace
from ranni_datasets.util.files import Document, read_json
from ranni_features.windows import Windows
from ranni_features.windows.roll_timing import gaussian_window

EXPORT_COMMAND = "features windows --export"
EXPERT_SD_S = 0.11  # a typical standard deviation of the expert's roll onsets


class _Window(Document):
    model_config = ConfigDict(extra="ignore")
    dodge_mean_frames: float = Field(ge=-1000, le=10_000)
    dodge_std_frames: NonNegativeFloat = Field(le=1000)
    duration_mean: float | None = None
    duration_std: float | None = None
    n_dodges: int | None = None
    n_instances: int | None = None


class _File(Document):
    model_config = ConfigDict(extra="ignore")
    anim_vocab: dict[int, str | int]
    windows: dict[int, list[_Window]]
    step_hz: PositiveFloat = USUAL_STEP_HZ  # Only the files that we write have it.


def read_windows(
    path: Path | str, *, boss: str = DEFAULT_BOSS, workspace: Workspace = None
) -> Windows:
    content = _File.parse(read_json(Path(path)), path)
    profile = load_profile(boss, find_workspace(workspace))
    delay_steps, windows = profile.hero.press_to_roll_s * content.step_hz, []
    for index, listed in content.windows.items():
        anim_id = str(content.anim_vocab.get(index, "")).strip().removeprefix("anim_")
        if not anim_id.isdecimal() and index != 0:
            raise RanniError(f"{path}: anim_vocab gives no animation id for index {index}. Add it.")
        windows += [
            gaussian_window(int(anim_id), one.dodge_mean_frames, one.dodge_std_frames, delay_steps)
            | {"strike": strike, "swings": one.n_instances, "presses": one.n_dodges}
            | {"move_mean_steps": one.duration_mean, "move_sd_steps": one.duration_std}
            for strike, one in enumerate(sorted(listed, key=lambda one: one.dodge_mean_frames))
            if anim_id.isdecimal()
        ]
    if not windows:
        raise RanniError(f"{path} holds no windows. Write some with `features windows --export`.")
    return Windows.of(windows, [], "file", content.step_hz, profile)


def write_windows(windows: Windows, path: Path | str, *, force: bool = False) -> None:
    """Indices follow the profile's `demo_vocabulary`, as demos do. Other animations come last."""
    anim_ids = dict.fromkeys([*windows.profile.demo_vocabulary, *windows.table["boss_anim_id"]])
    index_of = {anim_id: index for index, anim_id in enumerate(anim_ids, start=1)}
    listed = defaultdict(list)
    for row in windows.table.iter_rows(named=True):
        index, length = index_of[row["boss_anim_id"]], row["move_mean_steps"] or 120
        listed[index].append(
            {
                "anim_idx": index,
                "anim_name": str(row["boss_anim_id"]),
                "window_idx": row["strike"],
                "dodge_mean_frames": row["roll_step"],
                "dodge_std_frames": row["press_sd_steps"],
                "dodge_mean_norm": row["roll_step"] / length,
                "dodge_std_norm": row["press_sd_steps"] / length,
                "duration_mean": length,
                "duration_std": row["move_sd_steps"] or 0,
                "n_dodges": row["presses"] or 0,
                "n_instances": row["swings"] or 0,
            }
        )
    vocabulary = {0: "<UNK>"} | {index: str(anim_id) for anim_id, index in index_of.items()}
    content = {"windows": listed, "anim_vocab": vocabulary, "step_hz": windows.step_hz}
    with output_file(path, EXPORT_COMMAND, force=force) as scratch:
        scratch.write_bytes(json.dumps(content, indent=2).encode())


def expert_windows(profile: Profile, step_hz: float) -> Windows:
    """The expert's timing that a boss's profile holds."""
    delay_steps = profile.hero.press_to_roll_s * step_hz
    windows = [
        gaussian_window(anim_id, onset_s * step_hz, EXPERT_SD_S * step_hz, delay_steps)
        | {"strike": strike}
        for anim_id, onsets_s in profile.expert_roll_s.items()
        for strike, onset_s in enumerate(onsets_s)
    ]
    return Windows.of(windows, [], "file", step_hz, profile)
