"""The one format for params and training state: a pytree of arrays in a safetensors file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ranni_datasets.errors import DamagedDataError
from ranni_datasets.util.files import write_bytes

CURE = "Train again"


def save_tree(tree: Any, path: Path) -> None:
    leaves = jax.tree.leaves_with_path(jax.device_get(tree))
    write_bytes(path, save({_name(key): np.array(leaf, order="C") for key, leaf in leaves}))


def load_tree(like: Any, path: Path, cure: str = CURE) -> Any:
    """Fill a tree with the structure and shapes of `like`."""
    stored = _read(path, cure)

    def fill(key: Any, leaf: Any) -> np.ndarray:
        array = stored.get(_name(key))
        if array is None or array.shape != leaf.shape:
            raise DamagedDataError(f"{path} does not fit its config, at {_name(key)}. {cure}.")
        return array

    return jax.tree.map_with_path(fill, like)


def load_arrays(names: Sequence[str], path: Path) -> list[np.ndarray]:
    stored = _read(path, CURE)
    if set(names) != set(stored):
        raise DamagedDataError(f"{path} does not hold {', '.join(names)}. {CURE}.")
    return [stored[name] for name in names]


def _read(path: Path, cure: str) -> dict[str, np.ndarray]:
    try:
        return load(path.read_bytes())
    except SafetensorError as error:
        raise DamagedDataError(f"{path} is damaged ({error}). {cure}.") from error


def _name(key: Any) -> str:
    return jax.tree_util.keystr(key, simple=True, separator="/")
