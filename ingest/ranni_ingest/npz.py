"""Project Ranni's `.npz` episodes."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile

from ranni_datasets.errors import RanniError

MAX_INFLATED_BYTES = 256 * 2**20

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


@contextmanager
def open_archive(path: Path) -> Iterator[NpzFile]:
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
            if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_INFLATED_BYTES:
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
        RuntimeError,
        ValueError,
    ) as error:
        raise RanniError(
            f"{path} is not a readable .npz file ({error}). Replace it or leave it out."
        ) from error


def read_arrays(archive: NpzFile, names: Iterable[str], path: Path) -> dict[str, np.ndarray]:
    names = list(names)
    if missing := [name for name in names if name not in archive]:
        raise RanniError(f"{path} is not an episode: it has no {', '.join(missing)}. Leave it out.")
    arrays = {name: np.asarray(archive[name]) for name in names}
    if wrong := [name for name, array in arrays.items() if array.dtype.kind not in "biuf"]:
        raise RanniError(f"{path}: {', '.join(wrong)} must hold numbers. Leave the file out.")
    return arrays
