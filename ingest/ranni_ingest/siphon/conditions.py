"""Start and stop conditions: `Attribute op number`, joined by && and ||. && binds tighter."""

import operator
import re
from collections.abc import Mapping
from typing import NamedTuple

MAX_LENGTH = 1_000
_OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_COMPARISON = re.compile(
    rf"([A-Za-z_]\w*)\s*({'|'.join(_OPERATORS)})\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)",
    re.ASCII,
)


class Condition(NamedTuple):
    text: str
    any_of: tuple[tuple[tuple[str, str, float], ...], ...]

    @property
    def attributes(self) -> list[str]:
        return sorted({name for all_of in self.any_of for name, _, _ in all_of})

    def holds(self, values: Mapping[str, float]) -> bool:
        """A comparison with a value that could not be read is false."""
        return any(
            all(name in values and _OPERATORS[op](values[name], x) for name, op, x in all_of)
            for all_of in self.any_of
        )


def parse_condition(text: str) -> Condition:
    def comparison(part: str) -> tuple[str, str, float]:
        if (found := _COMPARISON.fullmatch(part.strip())) is None:
            raise ValueError(
                f"{part.strip()!r} is not a comparison such as 'HeroHp <= 0'. "
                "Join those with && and ||, without parentheses"
            )
        return found[1], found[2], float(found[3])

    if len(text) > MAX_LENGTH:
        raise ValueError(f"a condition has at most {MAX_LENGTH:,} characters")
    return Condition(text, tuple(tuple(map(comparison, x.split("&&"))) for x in text.split("||")))
