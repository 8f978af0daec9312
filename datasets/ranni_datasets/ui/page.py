"""The one HTML page shell. Pages are single files, fetch nothing, and escape all text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ranni_datasets.util.files import write_bytes

TEMPLATES = Environment(
    loader=PackageLoader("ranni_datasets"), autoescape=True, undefined=StrictUndefined
)


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


class Section(NamedTuple):
    title: str
    paragraphs: Sequence[str] = ()
    table: Table | None = None
    chart: Markup | None = None


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    page = TEMPLATES.get_template("page.html").render(title=title, sections=sections)
    write_bytes(path, page.encode())
