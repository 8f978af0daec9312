"""A command's settings, from its config file and its options."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from ranni_datasets.errors import RanniError


def overlaid(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` updated with `changes`, recursively. A key `a.b` means `b` in the group `a`."""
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
    from ranni_datasets.util.files import parse_yaml, read_yaml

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


class Needs(NamedTuple):
    """Keys that have an effect only under a condition."""

    keys: str  # separated by spaces, as `key`, `group.key` or a pattern with *
    condition: str  # to follow the words "has no effect without"
    holds: Callable[[Any], object]


def describe_changes(keys: Iterable[str], old: object, new: object) -> list[str]:
    return [f"{key} {attrgetter(key)(old)}, not {attrgetter(key)(new)}" for key in keys]


def changed_keys(values: Mapping[str, Any], base: Mapping[str, Any]) -> list[str]:
    """Where `values` differs from `base`, with a key in a group as `group.key`."""
    keys = []
    for key, value in values.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping):
            keys += [f"{key}.{inner}" for inner in changed_keys(value, base[key])]
        elif value != base.get(key):
            keys.append(key)
    return keys


def unused_keys(keys: Iterable[str], needs: Sequence[Needs], subject: Any) -> dict[str, str]:
    """The keys that have no effect, each with the first condition that `subject` does not meet."""
    unmet = [need for need in needs if not need.holds(subject)]
    return {
        key: need.condition
        for key in keys
        for need in reversed(unmet)
        if any(fnmatchcase(key, pattern) for pattern in need.keys.split())
    }


def describe_unused(unused: Mapping[str, str]) -> str:
    groups: dict[str, list[str]] = {}
    for key, condition in unused.items():
        groups.setdefault(condition, []).append(key)
    return "; ".join(
        f"{', '.join(keys)} {'has' if len(keys) == 1 else 'have'} no effect without {condition}"
        for condition, keys in groups.items()
    )


def refuse_unused(unused: Mapping[str, str]) -> None:
    if unused:
        them = "it" if len(unused) == 1 else "them"
        raise RanniError(f"The config: {describe_unused(unused)}. Leave {them} out.")


def with_seed(settings: Mapping[str, Any] | None, seed: int) -> dict[str, Any]:
    """Merge a `seed` argument, 0 by default, into settings. Two different seeds are an error."""
    settings = {"seed": seed, **(settings or {})}
    if seed not in (0, settings["seed"]):
        raise RanniError(f"The seed is both {seed} and {settings['seed']}. Give it once.")
    return settings
