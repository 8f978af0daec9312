"""The boss: it chooses by its file's rules, walks into range, and plays the move out."""

import cmath
import random
from collections.abc import Iterable

from ranni_rl.stand_in.game.boss_file import BossFile, Move, Rule
from ranni_rl.stand_in.game.characters import HERO_RADIUS
from ranni_rl.stand_in.game.geometry import FPS, FRAME_S, dot, in_cone, turned, unit
from ranni_rl.stand_in.game.hero import Hero

WAKING_S = 0.5
MAX_APPROACH_S = 6  # after which it chooses again


class Boss:
    def __init__(self, file: BossFile, hero: Hero, rng: random.Random) -> None:
        self.file, self._hero, self._rng = file, hero, rng
        self.position = complex(*file.arena.boss_start)
        self.heading = cmath.phase(complex(*file.arena.hero_start) - self.position)
        self.hp, self.stance, self.phase, self.counter = file.hp, file.stance.maximum, 1, 0
        self.stance_timer_s = 0.0  # until stance starts to recover
        self.move: Move | None = None
        self.mirrored = self.open_to_critical = False
        self.anim_id, self.frame = file.idle_anim_id, 0
        self.spent_strikes: set[int] = set()  # of this move: those that have hit, or been thrown
        self.ready_at_s: dict[str, float] = {}
        self.flinch: tuple[int, float] | None = None  # an id that hides the move, and since when
        self._now_s, self._busy_until_s = 0.0, WAKING_S
        self._next: str | None = None
        self._chosen_s, self._hurries = 0.0, False

    @property
    def move_s(self) -> float:
        return self.frame / FPS

    @property
    def to_hero(self) -> complex:
        return self._hero.position - self.position

    def animation(self) -> tuple[int, float, float]:
        """The id that shows, the time in it, and its length."""
        if self.flinch and self.file.flinch:
            return self.flinch[0], self._now_s - self.flinch[1], self.file.flinch.length_s
        if self.move:
            return self.anim_id, self.move_s, self.move.length_s
        broken = self.anim_id == self.file.stance.broken_anim_id
        length_s = self.file.stance.broken_s if broken else 2.0  # the others loop
        return self.anim_id, self.move_s % length_s, length_s

    def step(self) -> None:
        self._now_s += FRAME_S
        self.frame += 1
        self._recover()
        if self._now_s < self._busy_until_s:
            return
        self.open_to_critical = False
        if self.move:
            self._continue(self.move)
        if self.move:
            self._animate(self.move)
        else:
            self._approach()

    def take_blow(self, damage: int, stance_damage: float) -> None:
        self.hp, stance, flinch = max(self.hp - damage, 0), self.file.stance, self.file.flinch
        if self.anim_id == stance.broken_anim_id:
            return
        self.stance, self.stance_timer_s = self.stance - stance_damage, stance.recovers_after_s
        if self.stance <= 0:
            self.move = self._next = self.flinch = None
            self.stance, self.open_to_critical = 0, True
            self._busy_until_s = self._now_s + stance.broken_s
            self._show(stance.broken_anim_id)
        elif flinch and self._rng.random() < flinch.chance:
            self.flinch = self._rng.choice(flinch.anim_ids), self._now_s

    def hold_for_critical(self, seconds: float) -> None:
        self.open_to_critical, self._busy_until_s = False, self._now_s + seconds

    def see_flask(self) -> None:
        """Input reading: unless it is attacking, it drops what it was doing."""
        free = self._now_s >= self._busy_until_s and not (self.move and self.move.strikes)
        if free and (name := self._first_that_holds(self.file.on_flask)):
            self.move, self._next, self._chosen_s, self._hurries = None, name, self._now_s, True

    def _recover(self) -> None:
        stance = self.file.stance
        if self.flinch and (shown := self.animation())[1] >= shown[2]:
            self.flinch = None
        self.stance_timer_s = max(self.stance_timer_s - FRAME_S, 0)
        if self.stance <= 0 and self._now_s >= self._busy_until_s:
            self.stance = stance.maximum
        elif self.stance > 0 and not self.stance_timer_s:
            self.stance = min(self.stance + stance.recovery_per_s * FRAME_S, stance.maximum)

    def _continue(self, move: Move) -> None:
        """Follow the move up, choose what comes after it, or end it."""
        frame = self.frame
        due = (
            rule
            for rule in move.follow_ups
            if round(rule.at_s * FPS) <= frame <= round((rule.until_s or rule.at_s) * FPS)
        )
        if move.follow_ups and (name := self._first_that_holds(due)):
            self._begin(name)
        elif frame >= round(move.length_s * FPS) or abs(self.to_hero) < move.stop_within:
            self.move = None
        elif move.choose_s and frame == round(move.choose_s * FPS):
            self._choose()
            if self._next and self.file.moves[self._next].cuts_in:
                self._begin(self._next)

    def _choose(self) -> None:
        self._next, self._chosen_s, self._hurries = None, self._now_s, False
        second = self.file.second_phase
        if second and self.phase == 1 and self.hp < second.below_hp_share * self.file.hp:
            self.phase = 2
            self._next = self._first_that_holds(second.opens_with)
        self._next = self._next or self._first_that_holds(self.file.openers)
        self.counter += self._next is not None

    def _first_that_holds(self, rules: Iterable[Rule]) -> str | None:
        offset = self.to_hero
        for rule in rules:
            if (
                rule.beyond <= abs(offset) < rule.within
                and in_cone(offset, self.heading, rule.cone_deg, rule.centre_deg)
                and rule.phase in (None, self.phase)
                and (rule.counter_above is None or self.counter > rule.counter_above)
                and rule.hero_down in (None, self._hero.knocked_down)
                and (rule.chance == 1 or self._rng.random() < rule.chance)
                and (name := self._draw(rule))
            ):
                return name
        return None

    def _draw(self, rule: Rule) -> str | None:
        weights = {}
        for name, weight in (rule.weights or {str(rule.move): 1}).items():
            move = self.file.moves[name]
            if self._now_s < self.ready_at_s.get(name, 0):
                weight = move.cooldown_weight if rule.weights else 0
            if weight and move.phase in (None, self.phase):
                weights[name] = weight
        return self._rng.choices([*weights], [*weights.values()])[0] if weights else None

    def _approach(self) -> None:
        """With no move to make, it walks towards the hero."""
        if self._next is None or self._now_s - self._chosen_s > MAX_APPROACH_S:
            self._choose()
        move = self.file.moves[self._next] if self._next else None
        if self._next and move and abs(self.to_hero) <= move.start_within:
            self._begin(self._next)
            return
        runs = self._hurries or (move and move.runs_in)
        gait = self.file.run if runs and self.file.run else self.file.walk
        if self.anim_id != gait.anim_id:
            self._show(gait.anim_id)
        self.heading = turned(self.heading, self.to_hero, self.file.turn_deg_s)
        self._shift(gait.speed * FRAME_S * unit(self.heading))

    def _begin(self, name: str) -> None:
        self.move = move = self.file.moves[name]
        hero_on_left = in_cone(self.to_hero, self.heading, 180, 90)
        self.mirrored = move.mirrored_anim_id is not None and hero_on_left
        self._next, self.spent_strikes = None, set()
        self._show((self.mirrored and move.mirrored_anim_id) or move.anim_id)
        self.counter = 0 if move.clears_counter else self.counter + move.counter_gain
        for delayed, wait_s in [(name, move.cooldown_s), *move.delays.items()]:
            self.ready_at_s[delayed] = max(self.ready_at_s.get(delayed, 0), self._now_s + wait_s)

    def _animate(self, move: Move) -> None:
        time_s, until_s = self.move_s, move.turn_until_s
        if until_s is None:
            until_s = max((strike.at_s for strike in move.strikes), default=move.length_s)
        if time_s <= until_s:
            rate = self.file.turn_deg_s if move.turn_deg_s is None else move.turn_deg_s
            self.heading = turned(self.heading, self.to_hero, rate)
        for travel in move.travel:
            if travel.from_s < time_s <= travel.to_s:
                way = complex(travel.forward, -travel.left if self.mirrored else travel.left)
                self._shift(way * unit(self.heading) * FRAME_S / (travel.to_s - travel.from_s))

    def _shift(self, step: complex) -> None:
        """It slides along the hero's body, and does not push it."""
        offset = self.to_hero
        if 0 < abs(offset - step) < self.file.radius + HERO_RADIUS and dot(step, offset) > 0:
            step -= offset * dot(step, offset) / dot(offset, offset)
        self.position += step

    def _show(self, anim_id: int) -> None:
        self.anim_id, self.frame = anim_id, 0
