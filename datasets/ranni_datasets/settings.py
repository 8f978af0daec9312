"""A command's settings, from its config file and its options."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ranni_datasets.errors import RanniError


def overlaid(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, group by group. A key `a.b` means `b` in group `a`."""
    result = dict(base)
    for key, value in changes.items():
        key, _, inner = str(key).partition(".")
        value = {inner: value} if inner else value
        nested = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = overlaid(result[key], value) if nested else value
    return result


def gather_settings(
    path: Path | None, assignments: Sequence[str] | None, **options: Any
) -> dict[str, Any]:
    """A YAML file's keys, then each `KEY=VALUE`, then the options that are not None."""
    from ranni_datasets.files import parse_yaml, read_yaml

    settings = read_yaml(path) if path else {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise RanniError(f"--set takes KEY=VALUE, as in --set seed=1, not {assignment!r:.80}.")
        change = parse_yaml(value, f"--set {key}")
        for name in reversed(key.strip().split(".")):
            change = {name: change}
        settings = overlaid(settings, change)
    return settings | {key: value for key, value in options.items() if value is not None}
