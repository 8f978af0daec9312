"""Comparing the running game's timing with the twin's, before a policy plays it."""

from collections import deque
from typing import NamedTuple

from ranni_datasets.selection import STEP_HZ_TOLERANCE
from ranni_datasets.ui.console import note
from ranni_ingest.siphon.game import Game
from ranni_ingest.siphon.roll_timing import correct_release, time_rolls
from ranni_models.twin.step_rate import MoveLengths, TimedMove
from ranni_models.twin.tables import Twin

WANTED_MOVES, MIN_MOVES = 16, 6
KEPT_MOVES = 300
RATE_ERROR = 0.07  # twice the error of the rate that one move gives


class Timing(NamedTuple):
    step_hz: float
    release_shift_steps: float
    timed_moves: int
    roll_delay_s: float | None  # from the key's release until the roll is read
    twin_roll_delay_s: float


class Stopwatch:
    """Times the boss's attacks, in game time, and says what step rate they imply."""

    def __init__(self, twin: Twin) -> None:
        self._lengths, self._assumed_hz = MoveLengths(twin), twin.step_hz
        self.moves: deque[TimedMove] = deque(maxlen=KEPT_MOVES)
        self.wanted_count = WANTED_MOVES
        self.restart()

    @property
    def count(self) -> int:
        return len(self.moves)

    def restart(self) -> None:
        self._shown, self._began_s, self._before_s = None, None, 0.0

    def see(self, read: dict[str, float], now_s: float) -> None:
        """Any change in this read is taken to have happened midway since the last."""
        changed_s, self._before_s = (self._before_s + now_s) / 2, now_s
        anim_id = read.get("NpcAnimId", self._shown)
        if anim_id != self._shown and anim_id != read.get("HeroAnimId"):
            if self._shown and self._began_s:
                move = TimedMove(int(self._shown), changed_s - self._began_s)
                self.moves += [move] * self._lengths.informs(move)
            self._shown, self._began_s = anim_id, self._shown and changed_s

    def step_hz(self) -> float:
        """The data's own, unless it is clearly wrong."""
        if len(self.moves) < MIN_MOVES:
            return self._assumed_hz
        found = self._lengths.step_hz(self.moves)
        differs = abs(found / self._assumed_hz - 1) > RATE_ERROR / len(self.moves) ** 0.5
        return round(found, 2) if differs else self._assumed_hz


def calibrate(game: Game, twin: Twin, stopwatch: Stopwatch | None = None) -> Timing:
    """Watch the boss and roll now and then, with HP refilled, and correct the game's rules."""
    stopwatch = stopwatch or Stopwatch(twin)
    delays_s = time_rolls(game, twin.card.hero, stopwatch)
    moves, step_hz = stopwatch.count, stopwatch.step_hz()
    if moves < MIN_MOVES:
        note(f"Only {moves} known attacks were seen, so the timing stays as the data has it.")
    note(f"{moves} attacks give {step_hz:g} steps a second. The data says {twin.step_hz:g}.")
    game.rules = game.rules.model_copy(update={"step_hz": step_hz})
    expected_s = twin.constant("roll_shows_steps") / step_hz
    rolls = correct_release(game, delays_s, expected_s, "the twin")
    shift_steps = game.rules.release_shift_steps
    if abs(rolls.wanted_shift_steps - shift_steps) > 0.5:
        note("That leaves a gap. Record random play on this set-up, and train on that.")
    if abs(step_hz / twin.step_hz - 1) > STEP_HZ_TOLERANCE:
        note(f"To merge this play with imported files, import them with --step-hz {step_hz:g}.")
    return Timing(step_hz, shift_steps, moves, rolls.delay_s, expected_s)
