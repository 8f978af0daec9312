"""A fixed clock for live loops."""

from time import perf_counter, sleep


class Clock:
    """Ticks fall on a fixed grid, so lateness never adds up. One that is long past is skipped."""

    def __init__(self, period_s: float) -> None:
        self.period_s = period_s
        self.started_s = perf_counter()
        self.tick, self.late_s = -1, 0.0

    def wait(self) -> int:
        """Sleep until the next tick, and return how many were skipped."""
        skipped = max(round((perf_counter() - self.started_s) / self.period_s) - self.tick - 1, 0)
        self.tick += 1 + skipped
        sleep(max(self.started_s + self.tick * self.period_s - perf_counter(), 0))
        self.late_s = perf_counter() - self.started_s - self.tick * self.period_s
        return skipped
