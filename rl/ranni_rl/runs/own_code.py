"""A user's networks, reward functions and observation groups, by name.

A run stores only their names and fingerprints. No folder can make us import code: the user
hands it over again in each process.
"""

import hashlib
import importlib.util
import inspect
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from ranni_datasets.errors import RanniError

_PARTS: dict[str, Any] = {}


def use_code(*parts: Any) -> None:
    """Make functions and Flax modules known by their names. A path gives all that a file has."""
    for part in parts:
        if isinstance(part, str | Path):
            _PARTS.update(_defined_in(Path(part)))
        else:
            name_of(part)


def name_of(part: Any) -> str:
    """The name by which a config refers to it from now on."""
    if isinstance(part, str):
        return part
    name = getattr(part, "__name__", type(part).__name__)
    if not callable(part) or not name.isidentifier():
        raise RanniError(f"A run records your code by name, so give {part!r:.60} one, with def.")
    _PARTS[name] = part
    return name


def part_named(name: str) -> Any:
    if name not in _PARTS:
        raise RanniError(
            f"This run needs {name}, which is its author's own code. Name the file that defines "
            "it, as in `rl --code FILE eval RUN`, or pass it to ranni_rl.use_code."
        )
    return _PARTS[name]


def fingerprint(part: Any) -> str:
    """Of its source and the plain values that it reads, but not of the functions that it calls."""
    is_definition = inspect.isclass(part) or inspect.isfunction(part)
    source, values = "", {}
    with suppress(OSError, TypeError):  # Some consoles keep no source.
        source = inspect.getsource(part if is_definition else type(part))
    if inspect.isfunction(part):
        with suppress(ValueError):
            found = inspect.getclosurevars(part)
            values = {**found.globals, **found.nonlocals}
    elif not is_definition:
        values = getattr(part, "keywords", None) or getattr(part, "__dict__", {})
    plain = sorted((name, x) for name, x in values.items() if _is_plain(x))
    return hashlib.sha256(f"{source.split()}{plain}".encode()).hexdigest()[:16]


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str)


def _defined_in(path: Path) -> dict[str, Any]:
    spec = importlib.util.spec_from_file_location(f"ranni_own_{path.stem}", path)
    if spec is None or spec.loader is None or not path.is_file():
        raise RanniError(f"{path} is not a Python file. Name one that ends in .py.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return {name: value for name, value in vars(module).items() if callable(value)}
