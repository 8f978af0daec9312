"""Comparing the running game's timing with the twin's, before a policy plays it."""

import random
import statistics
from collections import deque
from typing import NamedTuple

import numpy as np

from ranni_datasets.selection import STEP_HZ_TOLERANCE
from ranni_datasets.ui.console import note, progress
from ranni_features.runs import FREE, ROLLING, state_ranges
from ranni_ingest.siphon.game import Game
from ranni_ingest.siphon.pause import is_paused
from ranni_models.twin.step_rate import MoveLengths, TimedMove
from ranni_models.twin.tables import Twin

WANTED_MOVES, MIN_MOVES, MIN_ROLLS = 16, 6, 6
MAX_GAME_S = 120
MAX_INTERRUPTIONS = 3  # deaths and pauses
EDGE_CHECK_S = 0.1
POLL_STEPS = 0.15
KEPT_MOVES = 300
RATE_ERROR = 0.07  # twice the error of the rate that one move gives
SHIFT_LIMITS_STEPS = (-0.7, 0.7)  # A tap must last, and must end within its step.
ROLL_WITHIN_S = 0.7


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
        self.restart()

    def restart(self) -> None:
        self._shown, self._began_s, self._before_s = None, None, 0.0

    def see(self, read: dict[str, float], now_s: float) -> float:
        """Returns when any change in this read happened: midway since the last."""
        changed_s, self._before_s = (self._before_s + now_s) / 2, now_s
        anim_id = read.get("NpcAnimId", self._shown)
        if anim_id != self._shown and anim_id != read.get("HeroAnimId"):
            if self._shown and self._began_s:
                move = TimedMove(int(self._shown), changed_s - self._began_s)
                self.moves += [move] * self._lengths.informs(move)
            self._shown, self._began_s = anim_id, self._shown and changed_s
        return changed_s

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
    delays_s = _watch(game, twin, stopwatch)
    moves, step_hz = stopwatch.moves, stopwatch.step_hz()
    if len(moves) < MIN_MOVES:
        note(f"Only {len(moves)} known attacks were seen, so the timing stays as the data has it.")
    expected_s = twin.constant("roll_shows_steps") / step_hz
    delay_s = statistics.mean(delays_s) if len(delays_s) >= MIN_ROLLS else None
    shift = 0.0
    if (
        delay_s is not None
        and abs(delay_s - expected_s) > 2.5 * statistics.stdev(delays_s) / len(delays_s) ** 0.5
    ):
        shift = (expected_s - delay_s) * step_hz
    timing = Timing(
        step_hz, float(np.clip(shift, *SHIFT_LIMITS_STEPS)), len(moves), delay_s, expected_s
    )
    game.rules = game.rules.model_copy(
        update={"step_hz": step_hz, "release_shift_steps": timing.release_shift_steps}
    )
    _tell(timing, twin, shift)
    return timing


def _tell(timing: Timing, twin: Twin, wanted_shift_steps: float) -> None:
    step_hz, shift_steps, moves, delay_s, expected_s = timing
    note(f"{moves} attacks give {step_hz:g} steps a second. The data says {twin.step_hz:g}.")
    if delay_s is not None:
        note(
            f"A roll shows {delay_s:.2f} s after its key comes up, and {expected_s:.2f} s in the "
            f"twin. Releases move by {shift_steps:+.1f} steps."
        )
    if abs(wanted_shift_steps - shift_steps) > 0.5:
        note("That leaves a gap. Record random play on this set-up, and train on that.")
    if abs(step_hz / twin.step_hz - 1) > STEP_HZ_TOLERANCE:
        note(f"To merge this play with imported files, import them with --step-hz {step_hz:g}.")


def _watch(game: Game, twin: Twin, stopwatch: Stopwatch) -> list[float]:
    """Returns the delay of each roll. After a death or a pause, it goes on in the next fight."""
    delays_s, left_s = list[float](), float(MAX_GAME_S)
    for _ in range(MAX_INTERRUPTIONS):
        game.get_ready()
        stopwatch.restart()
        rolls = _RollTimer(game, twin)
        left_s -= _watch_fight(game, stopwatch, rolls, left_s)
        delays_s += rolls.delays_s
        if len(stopwatch.moves) >= WANTED_MOVES or left_s <= 0:
            break
    return delays_s


def _watch_fight(game: Game, stopwatch: Stopwatch, rolls: "_RollTimer", limit_s: float) -> float:
    """Returns the game time that it took."""
    link, started_s, now_s, checked_s = game.link, game.link.clock.now_s(), 0.0, 0.0
    game.keyboard.hold(["move_forward"])
    with progress("Timing the game", WANTED_MOVES) as report:
        while len(stopwatch.moves) < WANTED_MOVES and now_s < limit_s and not is_paused(link):
            read = link.read_all(["HeroHp", "HeroAnimId", "NpcAnimId"])
            now_s = (link.clock.now_s() - started_s) * game.speed
            if (hp := read.get("HeroHp", 0)) <= 0 and not link.read("HeroHp"):
                note("The hero died while the game was being timed.")
                break
            if 0 < hp < (full := game.sampler.latest.get("HeroMaxHp", 0)):
                link.write("HeroHp", full)
            rolls.poll(read.get("HeroAnimId", 0), stopwatch.see(read, now_s), now_s)
            report(len(stopwatch.moves))
            next_poll_s = link.clock.now_s() + POLL_STEPS * game.period_s
            if now_s - checked_s > EDGE_CHECK_S:
                checked_s, place = now_s, link.read_all(["HeroGlobalPosX", "HeroGlobalPosY"])
                game.keep_inside(place, teleport=True)
            link.clock.sleep(max(next_poll_s - link.clock.now_s(), 0))
    game.keyboard.hold(())
    return now_s


class _RollTimer:
    """Taps dodge whenever the hero has been free a while, and times the roll that follows."""

    def __init__(self, game: Game, twin: Twin) -> None:
        self._keyboard, self._ranges = game.keyboard, state_ranges(twin.card.hero)
        self._tap_s, self._due_s = 1 / twin.step_hz, 1.0
        self._released_s: float | None = None
        self.delays_s: list[float] = []
        self._rng = random.Random(0)

    def poll(self, anim_id: float, changed_s: float, now_s: float) -> None:
        inside = (
            state
            for state, spans in self._ranges.items()
            for low, high in spans
            if low <= anim_id <= high
        )
        state = next(inside, FREE)
        if "dodge" in self._keyboard.held:
            if now_s >= self._due_s + self._tap_s:
                self._keyboard.hold(["move_forward"])
                self._released_s, self._due_s = (
                    now_s if state == FREE else None,
                    now_s + ROLL_WITHIN_S,
                )
        elif state != FREE:
            if state == ROLLING and self._released_s is not None:
                self.delays_s.append(changed_s - self._released_s)
            self._released_s, self._due_s = None, now_s + self._rng.uniform(0.3, 0.6)
        elif now_s >= self._due_s:
            self._keyboard.hold(["move_forward", "dodge"])
            self._released_s, self._due_s = None, now_s
