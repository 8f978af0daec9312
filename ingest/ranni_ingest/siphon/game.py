"""The running game, one step at a time on a fixed clock."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from pydantic import Field, NonNegativeFloat

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import USUAL_STEP_HZ, boss_with_npc_id
from ranni_datasets.ui.console import note
from ranni_datasets.util.files import Document
from ranni_ingest.clock import Ticker
from ranni_ingest.siphon import pause
from ranni_ingest.siphon.boss import await_first_move, confirms_boss, find_target
from ranni_ingest.siphon.conditions import Condition
from ranni_ingest.siphon.keyboard import Keyboard
from ranni_ingest.siphon.link import SLOW_DEADLINE_S, Link, NoAnswerError, RefusedError
from ranni_ingest.siphon.resets import WALK_IN, Resets, missing_keys
from ranni_ingest.siphon.sampler import Sampler
from ranni_ingest.siphon.settings import Setup
from ranni_ingest.siphon.steering import ResetFailedError
from ranni_ingest.siphon.step_keys import StepKeys

SILENCE_S = 3  # without a good read, after which the episode is over
_SPEED = ("gameSpeedFlag", "gameSpeedVal")


class Rules(Document):
    step_hz: float = Field(default=USUAL_STEP_HZ, gt=0, le=1000)  # in game time
    game_speed: float | None = Field(default=None, gt=0, le=100)
    refund_player_hp: bool = False
    refund_boss_hp: bool = False
    teleport: bool = False
    soft_margin: NonNegativeFloat = 5  # how far inside the hero is put back
    hard_margin: float = 0.5  # how far outside the hero may go
    release_shift_steps: float = 0  # how much later the dodge key comes up; earlier if negative
    needed: tuple[str, ...] = ()  # attributes to read at every step, even if time is short


class Sample(NamedTuple):
    """One observation. Damage is since the one before."""

    step: int
    clock_s: float  # real seconds since the episode's clock started
    values: dict[str, float]
    damage_taken: float | None
    damage_dealt: float | None
    arena_distance: float | None
    teleported: bool
    outcome: str | None  # set when the episode is over
    keys_sent_s: float | None = None  # on the same clock: when the step before sent its keys
    released_s: float | None = None  # and when its dodge key came up, if it did


class Game:
    """With no `actions` it only watches: no key is sent, unless a save is to be restored."""

    def __init__(
        self, setup: Setup, rules: Rules, actions: Sequence[str] = (), frames: bool = False
    ) -> None:
        self.setup, self.rules, self.actions = setup, rules, actions
        self.link = Link(setup.host)
        with ExitStack() as stack:
            stack.callback(self.link.close)
            sends_keys = bool(actions or setup.save_file)
            self.simulated = self.link.initialise(setup.memory, keys=sends_keys, frames=frames)
            self._found_speed = self.link.read_all(x for x in _SPEED if self.link.defines(x))
            flag, value = (self._found_speed.get(name) for name in _SPEED)
            self._usual_speed = value if flag and value and value > 0 else 1.0
            self.speed = rules.game_speed or self._usual_speed
            self._step_keys: StepKeys | None = None
            if sends_keys:
                self.keyboard = Keyboard(self.link, setup.bindings, actions)
                self._step_keys = StepKeys(self.keyboard, self.link.clock)
                self.resets = Resets(self.link, setup, self.keyboard, self._usual_speed)
                stack.callback(self._release)
            stack.callback(self._restore_speed)
            self._closing = stack.pop_all()
        self._stopped_by: str | None = None
        self._mid_fight = self._has_begun = False
        self._safe_place: tuple[float, ...] | None = None
        self._npc_id: float | None = setup.profile.npc_id
        self.boss_assumed = True
        self.roll_delay_s: float | None = None  # set once rolls have been timed

    @property
    def period_s(self) -> float:
        return 1 / (self.rules.step_hz * self.speed)

    def close(self) -> None:
        self._closing.close()

    def get_ready(self, *, fresh: bool = False) -> None:
        """Wait for a person to start the fight, or start it for a policy."""
        if not self._has_begun:
            self._explain()
        while not self._reach_fight(fresh=fresh):
            self._mid_fight = False
            self.keyboard.hold(())
            self._restore_speed()
            pause.await_resume(self.link, self.setup.profile, self._usual_speed)
        self._has_begun = True
        target = self.identify_boss()
        if self.rules.game_speed:
            self.link.write("gameSpeedFlag", True)
            self.link.write("gameSpeedVal", self.rules.game_speed)
        watched = [name for stop, _ in self._stops() for name in stop.attributes]
        self.sampler = Sampler(self.link, self.period_s, target, [*self.rules.needed, *watched])

    def leave(self) -> None:
        """Stop the game's time safely, until the next `get_ready` loads the save."""
        self._mid_fight = self._has_begun = False
        self._restore_speed()
        try:
            self.resets.leave()
        except (ResetFailedError, pause.PausedError) as error:
            note(f"The game is left running: {error}")

    @contextmanager
    def slowed_to(self, speed: float) -> Iterator[None]:
        """A faster game takes this as its usual speed for a while."""
        usual_speed = self._usual_speed
        with ExitStack() as stack:
            if usual_speed > speed:
                stack.callback(self._set_usual_speed, usual_speed)
                self._set_usual_speed(speed)
            yield

    def _set_usual_speed(self, speed: float) -> None:
        self.link.write("gameSpeedVal", speed)
        self.speed = self._usual_speed = speed
        self.resets = Resets(self.link, self.setup, self.keyboard, speed)

    def _explain(self) -> None:
        note(pause.HOW_TO_PAUSE if self.actions else pause.HOW_TO_STOP_WATCHING)
        if self.actions and (missing := missing_keys(self.setup)):
            note(f"A reset will need your help, as it has no key for {', '.join(missing)}.")

    def _reach_fight(self, *, fresh: bool) -> bool:
        """False if a person paused."""
        with suppress(pause.PausedError):
            pause.check_not_paused(self.link)
            if not self.actions:
                self._await_player()
            elif fresh or not self._mid_fight:
                self._restore_speed()
                if self._has_begun:
                    pause.await_hero(self.link, self._usual_speed)
                self.resets.into_fight(fresh=fresh)
            return True
        return False

    def identify_boss(self) -> dict[str, float]:
        """The target's id and full HP."""
        setup, target = self.setup, find_target(self.link, self._npc_id, self._usual_speed)
        npc_id = target.get("NpcId")
        self.boss_assumed = not (confirms_boss(npc_id, setup) or setup.boss_stated)
        if npc_id is not None and npc_id != self._npc_id:
            self._npc_id = npc_id
            if other := boss_with_npc_id(npc_id, setup.workspace):
                note(f"The target has the NpcId of {other}. Check that it is {setup.boss}.")
        return target

    def begin(self, max_steps: int) -> Sample:
        self._max_steps, self._safe_place, self._stopped_by = max_steps, None, None
        self._hp: dict[str, float] = {}
        self.ticker = Ticker(self.period_s, self.link.clock)
        self._heard_s = self.link.clock.now_s()
        first = self._observe()
        # Times count from the first read, so a late one would put every other off its step.
        clock_s = min(first.clock_s, self.sampler.usual_reading_s)
        self.ticker.started_s, self.ticker.tick = self.ticker.started_s + first.clock_s - clock_s, 0
        return first._replace(step=0, clock_s=clock_s)

    def step(self, actions: Collection[str] = (), tap_steps: float | None = None) -> Sample:
        """Hold these actions until the next tick, and read the game then.

        With `tap_steps`, a press of dodge lasts that many steps.
        """
        if not (self.actions and (keys := self._step_keys)):
            return self._observe()
        with suppress(NoAnswerError):  # The keyboard tries again, and silence ends the episode.
            shift_steps = self.rules.release_shift_steps if tap_steps is None else tap_steps - 1
            keys.send(actions, self.period_s, shift_steps)
            keys.release_by(self.ticker.started_s + (self.ticker.tick + 1) * self.period_s)
        sample = self._observe()
        with suppress(NoAnswerError):
            keys.release_by(math.inf)
        sent_s, released_s = (
            None if x is None else x - self.ticker.started_s for x in (keys.sent_s, keys.released_s)
        )
        return sample._replace(keys_sent_s=sent_s, released_s=released_s)

    def _observe(self) -> Sample:
        self.ticker.wait()
        self._mid_fight = False
        values, taken, dealt, distance, teleported, outcome = {}, None, None, None, False, None
        read_s = self.link.clock.now_s()
        with suppress(NoAnswerError):
            values = self.sampler.read(self._step_keys and self._step_keys.release_by)
            read_s = self.sampler.read_at_s
            outcome = self._ending(values)
            taken = self._lost("Hero", values, self.rules.refund_player_hp and not outcome)
            dealt = self._lost("Npc", values, self.rules.refund_boss_hp and not outcome)
            distance, teleported = self.keep_inside(values, teleport=self.rules.teleport)
        if "HeroHp" in values:
            self._heard_s = read_s
        elif self.link.clock.now_s() - self._heard_s > SILENCE_S:
            outcome = "unknown"
        if outcome is None and pause.is_paused(self.link):
            outcome = "unknown"
        self._mid_fight = outcome is None
        if outcome is None and self.ticker.tick >= self._max_steps:
            outcome = "timeout"
        clock_s = read_s - self.ticker.started_s
        return Sample(
            self.ticker.tick, clock_s, values, taken, dealt, distance, teleported, outcome
        )

    def _stops(self) -> list[tuple[Condition, str]]:
        """A boss that nothing attacks cannot die, so its HP need not be read at every step."""
        passive = self.actions and "attack" not in self.actions
        return [x for x in self.setup.stops if not (passive and x[0].attributes == ["NpcHp"])]

    def _ending(self, values: dict[str, float]) -> str | None:
        for stop, reset_method in self.setup.stops:
            if stop.holds(values):
                again = self.link.read_all(["HeroHp", "NpcId", "NpcHp", *stop.attributes])
                about_boss = any(name.startswith("Npc") for name in stop.attributes)
                if stop.holds(again) and (self.sampler.is_boss(again) or not about_boss):
                    self._stopped_by = reset_method
                    if again.get("HeroHp", 1) <= 0:
                        return "died"
                    return "won" if again.get("NpcHp", 1) <= 0 else "unknown"
        if values.get("HeroHp", 1) <= 0 and self.link.read("HeroHp") == values["HeroHp"]:
            return "died"
        return None

    def _lost(self, who: str, values: dict[str, float], refund: bool) -> float | None:
        if (hp := values.get(f"{who}Hp")) is None:
            return None
        lost, self._hp[who] = max(self._hp.get(who, hp) - hp, 0), hp
        if refund and 0 < hp < (full := values.get(f"{who}MaxHp", 0)):
            with suppress(RefusedError):
                self.link.write(f"{who}Hp", full)
                self._hp[who] = full
        return lost

    def keep_inside(self, values: dict[str, float], *, teleport: bool) -> tuple[float | None, bool]:
        """The hero's distance outside the arena, and whether they were put back."""
        boundary, rules = self.setup.profile.boundary, self.rules
        if boundary is None or "HeroGlobalPosX" not in values or "HeroGlobalPosY" not in values:
            return None, False
        place = values["HeroGlobalPosX"], values["HeroGlobalPosY"]
        distance = float(boundary.signed_distance(*place))
        if distance < rules.hard_margin - rules.soft_margin or (
            distance < 0 and not self._safe_place
        ):
            height = self.sampler.latest.get("HeroGlobalPosZ")
            self._safe_place = place if height is None else (*place, height)
        if teleport and distance >= rules.hard_margin and self._safe_place:
            with suppress(ResetFailedError, RefusedError):
                self.resets.steering.teleport(self._safe_place)
                return distance, True
        return distance, False

    def _await_player(self) -> None:
        if self._stopped_by == "save_reload" and self.setup.save_file:
            self.resets.reload()
        if (start := self.setup.start) is None:
            note(WALK_IN.format(self.setup.boss))
            await_first_move(self.link, math.inf, self.speed)
            return
        told, agreeing = False, 0
        while agreeing < 2:
            started = start.holds(self.link.read_all(start.attributes))
            # The target is read only once the fight is on: the server would hang on it before.
            over = started and any(
                stop.holds(self.link.read_all(stop.attributes, SLOW_DEADLINE_S))
                for stop, _ in self.setup.stops
            )
            agreeing = agreeing + 1 if started and not over else 0
            if not agreeing and not told:
                told = True
                note(f"Waiting for a fight with {self.setup.boss}: {start.text}, both sides alive.")
            self.link.clock.sleep(0.1 / self.speed)

    def _restore_speed(self) -> None:
        if self.rules.game_speed:
            with suppress(RanniError):
                for name, value in self._found_speed.items():
                    self.link.write(name, value)

    def _release(self) -> None:
        if not self.keyboard.close():
            note("Siphon is gone, so keys may still be down. `ingest doctor` releases them.")
