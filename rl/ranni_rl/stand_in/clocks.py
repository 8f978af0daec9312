"""The stand-in's two clocks. Each can also repeat a job, such as filming a frame."""

import heapq
import itertools
import threading
from collections.abc import Callable

from ranni_ingest.clock import Clock

Stop = Callable[[], None]


class RealClock(Clock):
    def repeat(self, period_s: float, job: Callable[[], object]) -> Stop:
        stopped = threading.Event()

        def run() -> None:
            while True:
                due_s = self.now_s() + period_s
                job()
                if stopped.wait(max(due_s - self.now_s(), 0.001)):
                    return

        def stop() -> None:
            stopped.set()
            thread.join()

        (thread := threading.Thread(target=run, daemon=True)).start()
        return stop


class VirtualClock(Clock):
    """Time passes only in `sleep`, which runs the jobs that fall due. For one thread at a time."""

    virtual = True

    def __init__(self) -> None:
        self._now_s, self._numbers = 0.0, itertools.count()
        self._due: list[tuple[float, int]] = []
        self._jobs: dict[int, tuple[float, Callable[[], object]]] = {}

    def now_s(self) -> float:
        return self._now_s

    def sleep(self, seconds: float) -> None:
        ends_s = self._now_s + seconds
        while self._due and self._due[0][0] <= ends_s:
            self._now_s, number = heapq.heappop(self._due)
            if number in self._jobs:
                period_s, job = self._jobs[number]
                heapq.heappush(self._due, (self._now_s + period_s, number))
                job()
        self._now_s = max(self._now_s, ends_s)

    def repeat(self, period_s: float, job: Callable[[], object]) -> Stop:
        number = next(self._numbers)
        self._jobs[number] = period_s, job
        heapq.heappush(self._due, (self._now_s, number))

        def stop() -> None:
            self._jobs.pop(number, None)

        return stop
