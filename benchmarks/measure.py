"""Timing and printing shared by the benchmarks."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ranni_datasets.ui.console import format_cell


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    """As Markdown, ready for the docs."""
    lines = ["| " + " | ".join(map(format_cell, row)) + " |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    print(f"\n{title}\n" if title else "", *lines, sep="\n", flush=True)


def print_records(records: Sequence[dict[str, Any]], title: str = "") -> None:
    print_table(list(records[0]), [list(record.values()) for record in records], title)


def median_ms(work: Callable[[], Any], budget_s: float = 2) -> tuple[float, Any]:
    """The median time of as many runs as fit the budget, and the work's result."""
    times_s: list[float] = []
    while True:
        started = time.perf_counter()
        result = work()
        times_s.append(time.perf_counter() - started)
        if sum(times_s) > budget_s or len(times_s) == 50:
            return 1000 * statistics.median(times_s), result


# A child's peak starts from its parent's size, so a small process in between does the measuring.
_MEASURED = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run_command(folder: Path, command: str, *arguments: str | os.PathLike) -> tuple[float, int]:
    """Seconds and peak megabytes of one of our commands, as a user runs it."""
    started = time.perf_counter()
    line = [sys.executable, "-c", _MEASURED, Path(sys.executable).with_name(command), *arguments]
    peak_kb = int(subprocess.check_output(line, cwd=folder))
    return round(time.perf_counter() - started, 2), peak_kb // 1024


@contextmanager
def served(options: str) -> Iterator[str]:
    """The host of an `rl serve` in another process."""
    command = [Path(sys.executable).with_name("rl"), "serve", "--port", "0", *options.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            hosts = (re.search(r"127\.0\.0\.1:\d+", line) for line in server.stderr or ())
            yield next(filter(None, hosts))[0]
        finally:
            server.terminate()
