"""Where the server's rewards come from."""

import math
import pkgutil
from collections.abc import Callable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from ranni_datasets.errors import RanniError
from ranni_datasets.util.files import read_json
from ranni_ingest.udp.settings import GameConfig

Readings = Callable[[], Mapping[str, Any]]


@runtime_checkable
class Tracker(Protocol):
    def reset(self) -> None: ...

    def reward(self) -> float:
        """What was earned since the last call."""
        ...


class ReadingsTracker:
    """Computes reward terms from named readings. A None, NaN or absent reading skips its term."""

    def __init__(self, read: Readings, config: GameConfig) -> None:
        self._read, self._config = read, config
        self.reset()

    def reset(self) -> None:
        self._last: dict[str, float] = {}
        self._seen: set[tuple[str, Any]] = set()

    def reward(self) -> float:
        readings, config = self._read(), self._config
        known = {name: value for name, value in readings.items() if _is_known(value)}
        if (terms := {*config.changes, *config.novelties}) and not terms & {*readings}:
            raise RanniError(f"The readings have none of {', '.join(sorted(terms))}. Check --game.")
        now = {name: _number(name, known[name]) for name in config.changes if name in known}
        new = {(name, known[name]) for name in config.novelties if name in known} - self._seen
        reward = sum(
            config.changes[name] * (x - self._last.get(name, x)) for name, x in now.items()
        )
        # What changed while a reading was broken belongs to no known step, so it is not paid.
        self._last = now
        self._seen |= new
        return reward + sum(config.novelties[name] for name, _ in new)


def _is_known(value: Any) -> bool:
    return math.isfinite(value) if isinstance(value, Real) else value is not None


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError) as error:
        raise RanniError(f"The reading {name} is {value!r:.40}. Give a number, or null.") from error


def file_readings(path: Path) -> Readings:
    """A JSON object that the game, or a mod, keeps replacing."""

    def read() -> Mapping[str, Any]:
        if not isinstance(readings := read_json(path), dict):
            raise RanniError(f'{path} must hold a JSON object, such as {{"hp": 20}}.')
        return readings

    return read


def load_plugin(name: str) -> Any:
    """The callable that `module:name` stands for."""
    try:
        plugin = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise RanniError(
            f"Cannot load {name!r} ({error}). Write module:name, with its folder on PYTHONPATH."
        ) from error
    if not callable(plugin):
        raise RanniError(f"{name} cannot be called. Name a function or a class.")
    return plugin


def choose_tracker(config: GameConfig, readings: str | None, tracker: str | None) -> Tracker:
    """`readings` is a .json file or `module:function`, and `tracker` is `module:Class`."""
    if readings and tracker:
        raise RanniError("Give --readings or --tracker, not both.")
    if tracker:
        if not isinstance(made := load_plugin(tracker)(), Tracker):
            raise RanniError(f"What {tracker} makes needs the methods reset() and reward().")
        return made
    if readings is None:
        return ReadingsTracker(dict, GameConfig())
    if not (config.changes or config.novelties):
        raise RanniError("The game's config pays for no reading. Add `changes` or `novelties`.")
    is_file = readings.lower().endswith(".json")
    return ReadingsTracker(
        file_readings(Path(readings)) if is_file else load_plugin(readings), config
    )
