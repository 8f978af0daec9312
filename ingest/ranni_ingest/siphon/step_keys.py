"""One step's keys. A roll starts when the dodge key comes up, so that moment can be moved."""

from collections.abc import Collection

from ranni_ingest.clock import Clock
from ranni_ingest.siphon.keyboard import Keyboard

SHIFT_STEPS = (-0.8, 0.7)  # A tap must last a frame of the game, and end before the next read.


class StepKeys:
    """Times are on `clock`. A moved release may fall among the next reads."""

    def __init__(self, keyboard: Keyboard, clock: Clock) -> None:
        self._keyboard, self._clock = keyboard, clock
        self.sent_s: float | None = None
        self.released_s: float | None = None
        self._due_s: float | None = None
        self._shift_steps = 0.0

    def send(self, actions: Collection[str], period_s: float, shift_steps: float) -> None:
        """`shift_steps` moves the release of a press of dodge, and is read as it is pressed."""
        self.sent_s = self.released_s = self._due_s = None
        if "dodge" in actions:
            self._shift_steps = min(max(shift_steps, SHIFT_STEPS[0]), SHIFT_STEPS[1])
        shift_steps = self._shift_steps
        releases = "dodge" in self._keyboard.held and "dodge" not in actions
        holds_on = releases and shift_steps > 0
        self._keyboard.hold({*actions, "dodge"} if holds_on else actions)
        self.sent_s = now_s = self._clock.now_s()
        if holds_on:
            self._due_s = now_s + shift_steps * period_s
        elif shift_steps < 0 and "dodge" in actions:
            self._due_s = now_s + (1 + shift_steps) * period_s
        elif releases:
            self.released_s = now_s

    def release_by(self, time_s: float) -> None:
        """If a release is due by that time, wait for it and make it."""
        if (due_s := self._due_s) is not None and due_s <= time_s:
            self._due_s = None
            self._clock.sleep(max(due_s - self._clock.now_s(), 0))
            self._keyboard.hold(self._keyboard.held - {"dodge"})
            self.released_s = self._clock.now_s()
