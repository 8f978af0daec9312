"""Reading the scores out of any task's verdict."""

from collections.abc import Iterator, Mapping
from typing import Any

Score = tuple[float, tuple[float, float] | None]


def scores_in(verdict: Mapping[str, Any], *path: str) -> Iterator[tuple[tuple[str, ...], Score]]:
    """Each number that has a 95% interval beside it, with the keys that lead to it."""
    for name, value in verdict.items():
        interval = f"{name.removesuffix('_per_1000')}_interval"
        if isinstance(value, Mapping):
            yield from scores_in(value, *path, name)
        elif isinstance(value, int | float) and interval in verdict:
            yield (*path, name), (value, verdict[interval])
