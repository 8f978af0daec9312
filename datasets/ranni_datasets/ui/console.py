"""What people see: notes and progress on standard error, results on standard output."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from time import monotonic
from typing import Any

LOG_EVERY_S = 10
_CONTROL_CODES = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "\ufffd")


def printable(text: str) -> str:
    """Text from a file must not be able to drive the terminal."""
    return text.translate(_CONTROL_CODES)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def say(message: str) -> None:
    print(printable(message))


def print_json(value: Any) -> None:
    from pydantic_core import to_json

    sys.stdout.flush()
    sys.stdout.buffer.write(to_json(value, inf_nan_mode="null", fallback=str) + b"\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    for index, name in enumerate(header):
        numeric = all(_is_number(row[index]) for row in rows)
        table.add_column(
            Text(printable(name)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(format_cell(value))) for value in row))
    if title:
        say(f"\n{title}")
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def _is_number(value: Any) -> bool:
    if isinstance(value, str):
        return re.fullmatch(r"-?[\d,]+(\.\d+)?%?", value) is not None
    return isinstance(value, int | float | None)


def format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.7g}" if abs(value) < 1e7 else repr(value)
    if isinstance(value, list | tuple):
        return ", ".join(map(format_cell, value))
    return "-" if value is None else str(value)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[..., None]]:
    """Yield `report(done, detail="")`: a bar on a terminal, and an occasional line in a log."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[detail]}", markup=False),
    )
    bar = bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task(label, total=total, detail="")
    logged_s = monotonic()

    def report(done: int, detail: str = "") -> None:
        nonlocal logged_s
        bar.update(task, completed=done, detail=detail)
        if bar.disable and monotonic() - logged_s > LOG_EVERY_S:
            logged_s = monotonic()
            note(f"{label}: {done:,} of {total:,}  {detail}".rstrip())

    with bar:
        yield report


@contextmanager
def panel(title: str) -> Iterator[Callable[[dict[str, str]], None]]:
    """Yield `show(fields)`: a live panel on a terminal, and an occasional line in a log."""
    from rich.console import Console
    from rich.live import Live
    from rich.panel import Panel
    from rich.text import Text

    console, shown, logged_s = Console(stderr=True), {}, monotonic()

    def drawn() -> Panel:
        lines = (f"{name:<10} {value}" for name, value in list(shown.items()))
        return Panel(Text("\n".join(lines)), title=Text(title), expand=False)

    def show(fields: dict[str, str]) -> None:
        nonlocal logged_s
        shown.update(fields)
        if not console.is_terminal and monotonic() - logged_s > LOG_EVERY_S:
            logged_s = monotonic()
            note("; ".join(f"{name}: {value}" for name, value in shown.items()))

    live = Live(console=console, get_renderable=drawn, refresh_per_second=2, transient=True)
    with live if console.is_terminal else nullcontext():
        yield show


def tracked[Item](items: Sequence[Item], label: str) -> Iterator[Item]:
    with progress(label, len(items)) as report:
        for done, item in enumerate(items):
            report(done)
            yield item


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def with_interval(value: float | None, interval: tuple[float, float] | None, digits: int) -> str:
    """`value (low to high)`, with extra digits if the two bounds would otherwise look equal."""
    if value is None:
        return "-"
    for places in range(digits, digits + 4) if interval else ():
        low, high = (f"{bound:.{places}f}" for bound in interval or ())
        if float(low) != float(high):
            return f"{value:.{places}f} ({low} to {high})"
    return f"{value:.{digits}f}"


def print_records(
    records: Sequence[dict[str, Any]], title: str = "", limit: int | None = None
) -> None:
    if records:
        print_table(list(records[0]), [list(row.values()) for row in records[:limit]], title)
    if limit is not None and len(records) > limit:
        say(f"... and {len(records) - limit:,} more, which --json lists.")
