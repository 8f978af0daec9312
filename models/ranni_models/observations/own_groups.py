"""An observation group from a user's function of the raw observation."""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ranni_datasets.errors import RanniError
from ranni_models.observations.actions import KEYS
from ranni_models.observations.groups import GROUPS, Group
from ranni_models.observations.raw import RawObservation
from ranni_models.observations.trackers import HistoryTracker

_EXAMPLE = RawObservation(
    np.int32(0), np.int32(0), np.float32(0), np.zeros(len(KEYS), bool), np.False_
)
_FUNCTIONS: dict[str, Callable] = {}


def add_group(name: str, function: Callable) -> None:
    """`function(raw)` gives a number or a vector. While that is NaN, the last value stands.

    `function(raw, before=START)` also gets what it gave on the step before.
    """
    if _FUNCTIONS.get(name) is function:
        return
    if name in GROUPS and name not in _FUNCTIONS:
        raise RanniError(f"{name} is a built-in observation group. Give yours another name.")
    memory = [x.default for x in inspect.signature(function).parameters.values()][1:2]
    if memory and memory[0] is inspect.Parameter.empty:
        raise RanniError(f"Give the second argument of {name} a default: its value at the start.")
    start = [np.asarray(x, np.float32) for x in memory]

    def compute(raw: RawObservation, *before: Any) -> Any:
        return jnp.asarray(function(raw, *before), jnp.float32)

    shape = jax.eval_shape(compute, _EXAMPLE, *start).shape

    def update(_: Any, before: Any, raw: RawObservation) -> Any:
        value = compute(raw, *[before][: len(start)])
        return jnp.where(jnp.isnan(value), before, value)

    initial = np.full(shape, start[0] if start else 0, np.float32)
    if name in _FUNCTIONS:
        jax.clear_caches()  # Compiled encoders know a group only by its name.
    tracker = HistoryTracker(f"own_{name}", initial, update)
    GROUPS[name], _FUNCTIONS[name] = Group(lambda _, x: jnp.ravel(x), (tracker,)), function
