"""Charts as plain data. A page draws them with Chart.js, in `templates/charts.js`."""

import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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


# Fixed pictures, for the pages that do not use `Chart` yet.
BLUE, RED, GREY, GREEN = "#2b6cb0", "#d1495b", "#a0aec0", "#2f9e77"

_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "svg.fonttype": "none",
    "svg.hashsalt": "ranni",
    "text.parse_math": False,
}


def panels(
    count: int, *, width_in: float, height_in: float, columns: int = 1
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels in a grid. `height_in` is that of one row."""
    rows = math.ceil(count / columns)
    with rc_context(_STYLE):
        figure = Figure(figsize=(width_in, rows * height_in + 0.3), layout="constrained")
        return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def attack_panels(anim_ids: Iterable[int]) -> tuple[Figure, dict[int, Axes]]:
    """A panel for each attack, for shares from 0 to 1 against the step in it."""
    anim_ids = list(anim_ids)
    figure, grid = panels(len(anim_ids), width_in=11, height_in=1.6, columns=4)
    for axes, anim_id in zip(grid, anim_ids, strict=True):
        axes.set(title=str(anim_id), ylim=(0, 1), yticks=(0, 1))
        axes.locator_params(axis="x", nbins=5, integer=True)
    figure.supxlabel("step of the attack", fontsize="medium")
    return figure, dict(zip(anim_ids, grid, strict=True))


def chart(figure: Figure) -> Markup:
    svg = io.StringIO()
    with rc_context(_STYLE):
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    return Markup(svg.getvalue()[svg.getvalue().index("<svg") :])
