"""Timing rolls in the running game, so that a press has the same effect on every set-up."""

import random
import statistics
from typing import NamedTuple, Protocol

from ranni_datasets.episodes.mixing import USUAL_ROLL_DELAY_S
from ranni_datasets.game.profile import HeroProfile
from ranni_datasets.ui.console import note, progress
from ranni_ingest.siphon.game import Game
from ranni_ingest.siphon.pause import is_paused

WANTED_ROLLS, MIN_ROLLS = 25, 6
MAX_GAME_S = 120
FIRST_ROLL_WITHIN_S = 10  # With none by then, the dodge key does not work.
MAX_INTERRUPTIONS = 3  # deaths and pauses
EDGE_CHECK_S = 0.1
POLL_STEPS = 0.15
SHIFT_LIMIT_STEPS = 0.7  # A tap must last, and must end within its step.
ROLL_WITHIN_S = 0.7


class BossWatcher(Protocol):
    """Something else that times the same reads, and says how long they go on."""

    wanted_count: int

    @property
    def count(self) -> int: ...

    def restart(self) -> None: ...

    def see(self, read: dict[str, float], now_s: float) -> object: ...


class RollTiming(NamedTuple):
    delay_s: float | None  # from the key's release until the roll is read
    wanted_shift_steps: float


def match_usual_timing(game: Game) -> None:
    """Make rolls follow a press as they do in the public recordings."""
    delays_s = time_rolls(game, game.setup.profile.hero)
    correct_release(game, delays_s, USUAL_ROLL_DELAY_S, "the public recordings")


def correct_release(game: Game, delays_s: list[float], expected_s: float, where: str) -> RollTiming:
    """Move the dodge key's release, if the delays clearly differ from the one expected `where`."""
    step_hz, delay_s, wanted = game.rules.step_hz, None, 0.0
    if len(delays_s) >= MIN_ROLLS:
        delay_s = statistics.mean(delays_s)
        if abs(delay_s - expected_s) > 2.5 * statistics.stdev(delays_s) / len(delays_s) ** 0.5:
            wanted = (expected_s - delay_s) * step_hz
    shift = max(-SHIFT_LIMIT_STEPS, min(wanted, SHIFT_LIMIT_STEPS))
    game.rules = game.rules.model_copy(update={"release_shift_steps": shift})
    if delay_s is None:
        note(f"Only {len(delays_s)} rolls were timed, so the dodge key's release stays as it is.")
    else:
        game.roll_delay_s = round(delay_s + shift / step_hz, 4)
        note(
            f"A roll shows {delay_s:.2f} s after its key comes up, and {expected_s:.2f} s in "
            f"{where}. Releases move by {shift:+.1f} steps."
        )
    return RollTiming(delay_s, wanted)


def time_rolls(game: Game, hero: HeroProfile, watcher: BossWatcher | None = None) -> list[float]:
    """Roll now and then with HP refilled, and return each roll's delay in game seconds.

    After a death or a pause, it goes on in the next fight.
    """
    rolls, left_s = _RollTimer(game, hero), float(MAX_GAME_S)
    for _ in range(MAX_INTERRUPTIONS):
        game.get_ready()
        rolls.restart()
        if watcher:
            watcher.restart()
        left_s -= _watch_fight(game, rolls, watcher, left_s)
        if (watcher or rolls).count >= (watcher or rolls).wanted_count or left_s <= 0:
            break
    return rolls.delays_s


def _watch_fight(
    game: Game, rolls: _RollTimer, watcher: BossWatcher | None, limit_s: float
) -> float:
    """Returns the game time that it used up."""
    link, started_s, now_s, checked_s = game.link, game.link.clock.now_s(), 0.0, 0.0
    goal = watcher or rolls
    game.keyboard.hold(["move_forward"])
    with progress("Timing the game", goal.wanted_count) as report:
        while goal.count < goal.wanted_count and now_s < limit_s and not is_paused(link):
            read = link.read_all(["HeroHp", "HeroAnimId", "NpcAnimId"])
            now_s = (link.clock.now_s() - started_s) * game.speed
            if (hp := read.get("HeroHp", 0)) <= 0 and not link.read("HeroHp"):
                note("The hero died while the game was being timed.")
                break
            if 0 < hp < (full := game.sampler.latest.get("HeroMaxHp", 0)):
                link.write("HeroHp", full)
            rolls.poll(read.get("HeroAnimId", 0), now_s)
            if watcher:
                watcher.see(read, now_s)
            elif not rolls.count and now_s > FIRST_ROLL_WITHIN_S:
                now_s = limit_s
            report(goal.count)
            next_poll_s = link.clock.now_s() + POLL_STEPS * game.period_s
            if now_s - checked_s > EDGE_CHECK_S:
                checked_s, place = now_s, link.read_all(["HeroGlobalPosX", "HeroGlobalPosY"])
                game.keep_inside(place, teleport=True)
            link.clock.sleep(max(next_poll_s - link.clock.now_s(), 0))
    game.keyboard.hold(())
    return now_s


class _RollTimer:
    """Taps dodge whenever the hero has been free a while, and times the roll that follows."""

    def __init__(self, game: Game, hero: HeroProfile) -> None:
        self._keyboard, self._hero = game.keyboard, hero
        self._staggers = [ids for stagger in hero.staggers.values() for ids in stagger.anim_ids]
        self._tap_s, self._rng = 1 / game.rules.step_hz, random.Random(0)
        self.wanted_count, self.delays_s = WANTED_ROLLS, list[float]()
        self.restart()

    @property
    def count(self) -> int:
        return len(self.delays_s)

    def restart(self) -> None:
        self._due_s, self._polled_s = 1.0, 0.0
        self._released_s: float | None = None

    def poll(self, anim_id: float, now_s: float) -> None:
        changed_s, self._polled_s = (self._polled_s + now_s) / 2, now_s
        rolling = self._hero.is_rolling(anim_id)
        busy = rolling or any(low <= anim_id <= high for low, high in self._staggers)
        if "dodge" in self._keyboard.held:
            if now_s >= self._due_s + self._tap_s:
                self._keyboard.hold(["move_forward"])
                self._released_s, self._due_s = None if busy else now_s, now_s + ROLL_WITHIN_S
        elif busy:
            if rolling and self._released_s is not None:
                self.delays_s.append(changed_s - self._released_s)
            self._released_s, self._due_s = None, now_s + self._rng.uniform(0.3, 0.6)
        elif now_s >= self._due_s:
            self._keyboard.hold(["move_forward", "dodge"])
            self._released_s, self._due_s = None, now_s
