"""Matplotlib figures in one style, as SVG that a page can hold."""

import io
import math
from collections.abc import Iterable
from typing import Any

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
