"""Charts as plain data. A page draws them with Chart.js, in `templates/charts.js`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

# Each is a variable of `page.css`, with a shade for light pages and one for dark.
type Colour = Literal["blue", "orange", "green", "red", "purple", "teal", "grey", "ink"]
type Values = Iterable[float | None]  # a list, an array or a column; None and NaN leave a gap

_DIGITS = 7


@dataclass(frozen=True)
class Series:
    """`low` and `high` bound an interval: a band round a line, or whiskers on points and bars."""

    label: str
    x: Values | Iterable[str]  # Names, in place of numbers, make a chart of horizontal bars.
    y: Values
    low: Values | None = None
    high: Values | None = None
    _: KW_ONLY
    style: Literal["line", "dashed", "area", "points", "bars"] = "line"
    colour: Colour | None = None  # by default, the next that is free

    def points(self) -> list[dict[str, Any]]:
        columns = {"x": self.x, "y": self.y, "low": self.low, "high": self.high}
        given = {name: values for name, values in columns.items() if values is not None}
        rows = zip(*given.values(), strict=True)
        return [dict(zip(given, map(_plain, row), strict=True)) for row in rows]


@dataclass(frozen=True)
class Mark:
    """A vertical line at `x`, or with `to` a shaded span."""

    label: str
    x: float
    to: float | None = None
    _: KW_ONLY
    colour: Colour = "grey"


@dataclass(frozen=True)
class Chart:
    """For example, a line with its interval:

    `Chart([Series("wins", hours, rate, low, high)], "game hours", "win rate", percent=True)`
    """

    series: Sequence[Series]
    x_label: str
    y_label: str
    _: KW_ONLY
    title: str = ""
    marks: Sequence[Mark] = ()
    x_range: tuple[float | None, float | None] = (None, None)
    y_range: tuple[float | None, float | None] = (None, None)
    percent: bool = False  # y is a share from 0 to 1
    stacked: bool = False
    to_scale: bool = False  # a map: a unit is as long on both axes

    def spec(self) -> dict[str, Any]:
        """What `charts.js` draws, ready for JSON."""
        return vars(self) | {
            "series": [
                {"label": x.label, "style": x.style, "colour": x.colour, "points": x.points()}
                for x in self.series
            ],
            "marks": [vars(x) | {"x": _plain(x.x), "to": _plain(x.to)} for x in self.marks],
            "x_range": [*map(_plain, self.x_range)],
            "y_range": [*map(_plain, self.y_range)],
        }


def _plain(value: Any) -> float | str | None:
    if value is None or isinstance(value, str):
        return value
    return float(f"{float(value):.{_DIGITS}g}") if math.isfinite(value) else None
