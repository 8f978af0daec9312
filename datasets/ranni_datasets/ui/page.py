"""The one HTML page shell. Pages are single files, fetch nothing, and escape all text."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ranni_datasets.ui.charts import Chart
from ranni_datasets.ui.console import format_cell
from ranni_datasets.util.files import write_bytes


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


class Section(NamedTuple):
    title: str
    paragraphs: Sequence[str] = ()
    table: Table | None = None
    charts: Sequence[Chart] = ()  # They share one legend, and fill a grid.
    lead: str = ""  # the answer, set large above the paragraphs
    warnings: Sequence[str] = ()
    terms: Sequence[tuple[str, str]] = ()  # each word that the section uses, and its meaning
    folded: bool = False  # Only the title shows, until it is opened.


@cache
def templates(package: str = "ranni_datasets") -> Environment:
    """The `templates` folder of a package, over the shared one that has `page.html`.

    In a template, `asset(NAME)` is a script or stylesheet exactly as it is in its file.
    """
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("ranni_datasets")])
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers: dict[str, Any] = {
        "asset": lambda name: Markup(loader.get_source(environment, name)[0]),
        "format_cell": format_cell,
        "sections": (),
    }
    environment.globals.update(helpers)
    environment.filters["prose"] = _prose
    return environment


def _prose(text: str) -> Markup:
    """Escaped, and with what is between backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    page = templates().get_template("page.html").render(title=title, sections=sections)
    write_bytes(path, page.encode())
