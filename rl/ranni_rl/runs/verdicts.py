"""Every verdict on a run is kept in its `verdicts` folder, as data and as a page."""

import hashlib
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import with_interval
from ranni_datasets.ui.page import Section, Table
from ranni_datasets.util.files import read_json, write_bytes
from ranni_rl.runs.files import VERDICTS

_UNJUDGED_MARK = "Not judged yet:"
NOT_JUDGED = f"{_UNJUDGED_MARK} `rl eval` fills this in."


def keep_verdict(report: Path, label: str, verdict: dict[str, Any]) -> Path:
    """Save a verdict with its report. The name follows the content, so none replaces another."""
    content = to_json(verdict, indent=1, inf_nan_mode="null")
    path = report.with_name(VERDICTS) / f"{label}-{_digest(content)}.json"
    write_bytes(path, content)
    write_bytes(path.with_suffix(".html"), report.read_bytes())
    return path


def keep_report(report: Path) -> None:
    """Before it is replaced, keep a report that is the only copy of its verdict."""
    if not report.is_file() or _UNJUDGED_MARK.encode() in (page := report.read_bytes()):
        return
    folder = report.with_name(VERDICTS)
    alike = (path for path in folder.glob("*.html") if path.stat().st_size == len(page))
    if not any(path.read_bytes() == page for path in alike):
        write_bytes(folder / f"report-{_digest(page)}.html", page)


def kept_sections(report: Path) -> list[Section]:
    pages = sorted(report.with_name(VERDICTS).glob("*.html"), key=lambda x: x.stat().st_mtime)
    rows = [(f"{VERDICTS}/{page.name}", _hits(page.with_suffix(".json"))) for page in pages]
    table = Table(("page", "hits per 1,000 on its recordings (95%)"), rows)
    return [Section("Earlier verdicts", table=table)] if rows else []


def _hits(path: Path) -> str:
    try:
        real = read_json(path)["real"]
        return with_interval(real["hits_per_1000"], real["hits_interval"], 1)
    except OSError, RanniError, KeyError, TypeError:  # Not every verdict has recordings, or data.
        return "see the page"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]
