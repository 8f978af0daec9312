"""Time for live loops. They take it from a `Clock`, so that a simulated game can supply its own."""

import time


class Clock:
    """Real time."""

    virtual = False  # whether time stands still while the client computes

    def now_s(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


REAL_CLOCK = Clock()


class Ticker:
    """Ticks fall on a fixed grid, so lateness never adds up. One that is long past is skipped."""

    def __init__(self, period_s: float, clock: Clock = REAL_CLOCK) -> None:
        self.period_s, self._clock = period_s, clock
        self.started_s = clock.now_s()
        self.tick, self.late_s = -1, 0.0

    def wait(self) -> int:
        """Sleep until the next tick, and return how many were skipped."""
        elapsed_s = self._clock.now_s() - self.started_s
        skipped = max(round(elapsed_s / self.period_s) - self.tick - 1, 0)
        self.tick += 1 + skipped
        due_s = self.started_s + self.tick * self.period_s
        self._clock.sleep(max(due_s - self._clock.now_s(), 0))
        self.late_s = self._clock.now_s() - due_s
        return skipped
