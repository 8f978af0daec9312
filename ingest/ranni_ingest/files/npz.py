"""The `.npz` episodes of dhmnr/ProjectRanni: random play, and expert demos."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.npyio import NpzFile

from ranni_datasets.episodes.episode import Episode
from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import HeroProfile
from ranni_datasets.util.spans import true_spans
from ranni_ingest.files.options import ImportOptions
from ranni_ingest.files.press_rate import is_scripted
from ranni_ingest.user_files import read_vocabulary

MAX_INFLATED_BYTES = 256 * 2**20
ROLL_SHOWS_FOR_S = 0.75

RANDOM_POLICY_COLUMNS = {
    "boss_anim_id": "boss_anim_id",
    "elapsed_frames": "boss_anim_step",
    "hero_anim_id": "hero_anim_id",
    "dist_to_boss": "dist_to_boss",
    "hero_hp": "hero_hp",
    "npc_hp": "boss_hp",
    "actions": "dodge",
    "damage_taken": "damage_taken",
    "rewards": "reward",
    "dones": "terminated",
}
_DEMO_COLUMNS = {
    "anim_idx": "boss_anim_id",
    "elapsed_frames": "boss_anim_step",
    "hero_anim_id": "hero_anim_id",
    "dist_to_boss": "dist_to_boss",
    "player_damage": "damage_taken",
    "rewards": "reward",
    "dones": "terminated",
}
_DEMO_EXTRAS = {"boss_damage": "damage_dealt", "sdf_value": "arena_distance"}


@contextmanager
def open_archive(path: Path) -> Iterator[NpzFile]:
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
            entries = archive.zip.infolist() if archive.zip else []
            if sum(entry.file_size for entry in entries) > MAX_INFLATED_BYTES:
                raise RanniError(
                    f"{path} inflates to over {MAX_INFLATED_BYTES // 2**20} MiB, "
                    "far more than an episode holds. Leave it out."
                )
            yield archive
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        MemoryError,
        OSError,
        RuntimeError,
        ValueError,
    ) as error:
        raise RanniError(
            f"{path} is not a readable .npz file ({error}). Replace it or leave it out."
        ) from error


def read_arrays(archive: NpzFile, names: Iterable[str], path: Path) -> dict[str, np.ndarray]:
    names = list(names)
    _require(archive, names, path)
    arrays = {name: np.asarray(archive[name]) for name in names}
    if wrong := [name for name, array in arrays.items() if array.dtype.kind not in "biuf"]:
        raise RanniError(f"{path}: {', '.join(wrong)} must hold numbers. Leave the file out.")
    return arrays


class Presses(NamedTuple):
    presses: int
    steps: int
    scripted: bool


def count_presses(path: Path) -> Presses | None:
    """The presses of a random or scripted episode, or None for a demo."""
    with open_archive(path) as archive:
        if "anim_idx" in archive:
            return None
        _require(archive, RANDOM_POLICY_COLUMNS, path)
        columns = read_arrays(archive, ["actions", "boss_anim_id", "dist_to_boss"], path)
    actions = columns.pop("actions")
    if actions.ndim != 1 or not len(actions) or not np.isin(actions, (0, 1)).all():
        raise RanniError(f"{path}: actions must be a list of 0s and 1s. Leave the file out.")
    columns = {name: x for name, x in columns.items() if x.shape == actions.shape}
    return Presses(int(actions.sum()), len(actions), is_scripted(columns | {"dodge": actions}))


def read_policy(path: Path, dodge_prob: float | None, options: ImportOptions) -> Episode:
    """`dodge_prob` is None for a script, and NaN for random play at an unknown rate."""
    with open_archive(path) as archive:
        arrays = read_arrays(archive, RANDOM_POLICY_COLUMNS, path)
    columns = {RANDOM_POLICY_COLUMNS[name]: values for name, values in arrays.items()}
    if dodge_prob is None:
        return options.episode(columns, "scripted_policy", path, outcome=_outcome(arrays))
    columns["dodge_prob"] = np.full(len(columns["dodge"]), dodge_prob)
    assumed = ("dodge_prob",) if options.dodge_prob is None else ()
    return options.episode(
        columns, "random_policy", path, assumed=assumed, outcome=_outcome(arrays)
    )


def read_demo(path: Path, options: ImportOptions) -> Episode:
    """A person's play. Its actions are all zero and its `fps` is a constant, so neither is used."""
    with open_archive(path) as archive:
        extras = [name for name in _DEMO_EXTRAS if name in archive]
        arrays = read_arrays(archive, [*_DEMO_COLUMNS, *extras], path)
    steps = arrays["dones"].size
    if any(x.ndim != 1 or len(x) not in (steps, steps + 1) for x in arrays.values()):
        raise RanniError(f"{path}: its arrays do not all have {steps} steps. Leave the file out.")
    names = _DEMO_COLUMNS | _DEMO_EXTRAS
    columns = {names[name]: values[:steps].astype(float) for name, values in arrays.items()}
    vocabulary, assumed = _demo_vocabulary(path, options)
    if unknown := sorted(set(columns["boss_anim_id"]) - {0, *vocabulary}):
        raise RanniError(
            f"{path} uses animation index {unknown[0]:g}, which the vocabulary lacks. "
            "Pass the anim_vocab.json that it was recorded with as --vocabulary."
        )
    columns["boss_anim_id"] = np.array([vocabulary.get(i, np.nan) for i in columns["boss_anim_id"]])
    if "arena_distance" in columns:  # infinite far outside the arena
        columns["arena_distance"][np.isinf(columns["arena_distance"])] = np.nan
    hero = options.profile.hero
    columns["dodge"] = infer_presses(columns["hero_anim_id"], hero, options.untimed_hz)
    outcome = _outcome(arrays) or ("unknown" if arrays["dones"][-1:].any() else "timeout")
    return options.episode(
        columns, "expert_demo", path, assumed=("dodge", *assumed), outcome=outcome
    )


def infer_presses(hero_anim_id: np.ndarray, hero: HeroProfile, step_hz: float) -> np.ndarray:
    """Put a press shortly before each roll. Chained rolls are counted from their total length."""
    pressed = np.zeros(len(hero_anim_id), bool)
    for start, stop in true_spans(hero.is_rolling(hero_anim_id)):
        rolls = max(round((stop - start) / (ROLL_SHOWS_FOR_S * step_hz)), 1)
        onsets = np.linspace(start, stop, rolls, endpoint=False)
        rows = np.round(onsets - hero.press_to_roll_s * step_hz).astype(int)
        pressed[rows[rows >= 0]] = True
    return pressed


def _demo_vocabulary(path: Path, options: ImportOptions) -> tuple[dict, tuple[str, ...]]:
    if options.vocabulary is not None:
        return options.vocabulary, ()
    if (beside := path.with_name("anim_vocab.json")).exists():
        return read_vocabulary(beside), ()
    return dict(enumerate(options.profile.demo_vocabulary, start=1)), ("vocabulary",)


def _outcome(arrays: dict[str, np.ndarray]) -> str | None:
    """A win pays +100 and a death -100, and the last row's HP shows neither."""
    done, reward = (arrays[name].ravel()[-1:] for name in ("dones", "rewards"))
    if done.any() and (np.abs(reward) > 50).any():
        return "won" if reward[0] > 0 else "died"
    return None


def _require(archive: NpzFile, names: Iterable[str], path: Path) -> None:
    if missing := [name for name in names if name not in archive]:
        raise RanniError(f"{path} is not an episode: it has no {', '.join(missing)}. Leave it out.")
