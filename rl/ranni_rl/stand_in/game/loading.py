"""Reading a boss file, and checking what its schema alone cannot."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from ranni_datasets.errors import RanniError
from ranni_datasets.util.files import read_yaml
from ranni_rl.stand_in.game.boss_file import BossFile, Rule
from ranni_rl.stand_in.game.characters import HERO_RADIUS

SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("bosses").glob("*.yaml"))}
SOURCES = ("game", "recordings", "invented")


def load_boss(boss: str | Path) -> BossFile:
    """A shipped boss by its name, or a file by its path."""
    if boss in SHIPPED:
        return _shipped(boss)
    if not Path(boss).is_file():
        raise RanniError(
            f"There is no boss or boss file {str(boss)!r}. Choose from {', '.join(SHIPPED)}, "
            "or give a YAML file's path."
        )
    return _read(Path(boss))


@cache
def _shipped(name: str) -> BossFile:
    return _read(SHIPPED[name])


def _read(path: Path) -> BossFile:
    content = read_yaml(path)
    try:
        if "moves" not in content and "openers" not in content:
            raise ValueError(
                "this is not a boss file, as it has no moves or openers. "
                "Copy the example in docs/stand-in.md"
            )
        sources = dict(value_sources(content))
        boss = BossFile.parse(_without_sources(content), path)
        if unmarked := [key for key, source in sources.items() if source is None]:
            raise ValueError(
                f"{unmarked[0]} has no source. Add `source: invented` (or game, or recordings) "
                "to its group, or at the top of the file"
            )
        _check_marked_keys(content)
        _check_moves(boss)
        _check_settings_take_effect(boss)
    except ValueError as error:
        raise RanniError(f"{path}: {error}.") from error
    return boss


def value_sources(
    content: Any, path: str = "", source: str | None = None, by_key: dict[str, str] | None = None
) -> Iterator[tuple[str, str | None]]:
    """Each value's path, and where it comes from. The `source` nearest to it decides."""
    by_key = by_key or {}
    if isinstance(content, list):
        for index, value in enumerate(content):
            yield from value_sources(value, f"{path}{index}.", source, by_key)
    elif not isinstance(content, dict):
        yield path.removesuffix("."), source
    else:
        mark = content.get("source", {})
        if mark in SOURCES:
            source, by_key = mark, {}
        else:
            by_key = by_key | _sources_by_key(mark, path)
        for key, value in content.items():
            if key != "source":
                yield from value_sources(value, f"{path}{key}.", by_key.get(key, source), by_key)


def _sources_by_key(mark: Any, path: str) -> dict[str, str]:
    if isinstance(mark, dict) and all(
        source in SOURCES and isinstance(keys, list) for source, keys in mark.items()
    ):
        return {str(key): source for source, keys in mark.items() for key in keys}
    raise ValueError(
        f"{path}source must be game, recordings or invented, or lists of keys under those words"
    )


def _groups(content: Any) -> Iterator[dict]:
    if isinstance(content, dict):
        yield content
        content = [value for key, value in content.items() if key != "source"]
    for value in content if isinstance(content, list) else ():
        yield from _groups(value)


def _check_marked_keys(content: dict) -> None:
    """A misspelt key would leave its value with the source of the group around it."""
    groups = [*_groups(content)]
    keys = {str(key) for group in groups for key in group}
    for mark in (group["source"] for group in groups if isinstance(group.get("source"), dict)):
        if unknown := _sources_by_key(mark, "").keys() - keys:
            raise ValueError(
                f"a source lists {min(unknown)!r}, which is no key of this file. "
                "Correct or remove it"
            )


def _without_sources(content: Any) -> Any:
    if isinstance(content, list):
        return [_without_sources(value) for value in content]
    if isinstance(content, dict):
        return {str(k): _without_sources(v) for k, v in content.items() if k != "source"}
    return content


def _rules(boss: BossFile) -> Iterator[tuple[str, Rule]]:
    groups = {"openers": boss.openers, "on_flask": boss.on_flask}
    groups["second_phase.opens_with"] = boss.second_phase.opens_with if boss.second_phase else ()
    groups |= {f"moves.{name}.follow_ups": move.follow_ups for name, move in boss.moves.items()}
    for group, rules in groups.items():
        yield from ((f"{group}.{index}", rule) for index, rule in enumerate(rules))


def _check_moves(boss: BossFile) -> None:
    rules, moves = dict(_rules(boss)), {f"moves.{name}": x for name, x in boss.moves.items()}
    chosen = [(at, name) for at, rule in rules.items() for name in rule.weights or [str(rule.move)]]
    delayed = [(f"{at}.delays", name) for at, move in moves.items() for name in move.delays]
    for at, name in chosen + delayed:
        if name not in boss.moves:
            close = get_close_matches(name, boss.moves, n=1)
            cure = f"Change it to {close[0]}" if close else "Add it under moves"
            raise ValueError(f"{at} names the move {name!r}, which is not defined. {cure}")
    if unused := boss.moves.keys() - {name for _, name in chosen}:
        raise ValueError(f"no rule chooses the move {min(unused)!r}. Add one, or remove the move")


def _check_settings_take_effect(boss: BossFile) -> None:
    moves = {f"moves.{name}": move for name, move in boss.moves.items()}
    for at, entry in (dict(_rules(boss)) | moves).items():
        if entry.phase == 2 and boss.second_phase is None:
            raise ValueError(f"{at} is for phase 2. Add second_phase, or remove it")
    for at, move in moves.items():
        if move.start_within <= (contact := boss.radius + HERO_RADIUS):
            raise ValueError(f"{at}.start_within must be over {contact:g}, where the bodies touch")
        if move.runs_in and boss.run is None:
            raise ValueError(f"{at} has runs_in. Add run, or remove it")
        if any(strike.ahead + strike.range < boss.radius for strike in move.strikes):
            raise ValueError(
                f"{at} has a strike that ends inside the boss's body. "
                f"Its range is from the centre, so make it at least {boss.radius:g}"
            )
    delayed = {name for move in boss.moves.values() for name in move.delays}
    for name, move in boss.moves.items():
        if move.cooldown_weight and not move.cooldown_s and name not in delayed:
            raise ValueError(f"moves.{name} has cooldown_weight. Add cooldown_s, or remove it")
