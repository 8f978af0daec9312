"""The whole game: a site of grace, a fog gate, the arena, and the title screen."""

import cmath
import math
import random
from typing import Literal

from ranni_rl.stand_in.game import controls
from ranni_rl.stand_in.game.boss import Boss
from ranni_rl.stand_in.game.boss_file import BossFile
from ranni_rl.stand_in.game.characters import HERO_RADIUS, Character
from ranni_rl.stand_in.game.combat import Combat
from ranni_rl.stand_in.game.controls import Camera, Keys, Menu
from ranni_rl.stand_in.game.geometry import FPS, FRAME_S, Outline, dot, in_cone, pushed_out
from ranni_rl.stand_in.game.hero import DEATH, FALL, FOG_WALK, Action, Hero

# All invented.
GRACE_DISTANCE = 10  # behind the gate
GATE_RANGE, GATE_CONE_DEG, FOG_WALK_S = 2, 90, 2.5
FOG_SHARES = (0.3, 0.8)  # of the way from the gate to the hero's start: where each side stops
FATAL_DROP, GRAVITY = 10, 9.8
DYING_S, LOADING_S, QUITTING_S, TITLE_PRESSES = 6, 6, 10, 3
RING_SLOTS = 10

Stage = Literal["outside", "entering", "fight", "died", "won", "quitting", "title", "loading"]
Animation = tuple[int, float, float]  # its id, the time in it, and its length


class World:
    def __init__(self, boss_file: BossFile, character: Character, seed: int = 0) -> None:
        self.boss_file, self.character, self.arena = boss_file, character, boss_file.arena
        self.outline, self._rng = Outline(self.arena.outline), random.Random(seed)
        self.gate = complex(*self.arena.gate)
        self.way_in = complex(*self.arena.hero_start) - self.gate
        self.keys, self.frame = Keys(), 0
        self.boss_felled = self.has_had_target = False
        self.respawn()

    @property
    def loaded(self) -> bool:
        return self.stage not in ("quitting", "title", "loading")

    @property
    def stage_s(self) -> float:
        return (self.frame - self._stage_frame) / FPS

    def respawn(self) -> None:
        """Everyone is whole again, and the hero is at the site of grace."""
        heading = cmath.phase(self.way_in) + math.radians(self.arena.gate_right_of_camera_deg)
        grace = self.gate - GRACE_DISTANCE * self.way_in / abs(self.way_in)
        self.hero = Hero(self.character, grace, heading, self._rng)
        self.boss = Boss(self.boss_file, self.hero, self._rng)
        self.boss.hp *= not self.boss_felled
        self.combat, self.camera = Combat(self.hero, self.boss, self._rng), Camera(heading)
        # The hero's and the boss's animations in the last ten frames, overwritten in turn.
        self.ring = [self.animations()] * RING_SLOTS
        self._enter("outside")

    def start_fight(self) -> None:
        """What a player does between two fights: load a save, walk in and lock on."""
        self.boss_felled = False
        self.respawn()
        self.hero.position = self.gate + self.way_in
        self.hero.heading = self.camera.heading = cmath.phase(-self.boss.to_hero)
        self.camera.locked_on = self.has_had_target = True
        self._enter("fight")

    def animations(self) -> tuple[Animation, Animation]:
        hero = self.hero
        frames = hero.action.frames if hero.action and hero.action.frames < math.inf else 60
        return (hero.anim_id, hero.frame % frames / 30, frames / 30), self.boss.animation()

    def press(self, key: str, down: bool) -> None:
        if down == (key in self.keys.down):
            return
        playing = self.stage in ("outside", "entering", "fight", "won")
        if not down:
            tapped = key in controls.DODGE_KEYS and self.keys.is_tap(key, self.frame)
            if tapped and playing and not self.menu.page:
                self.hero.ask("roll")
            del self.keys.down[key]
            return
        self.keys.down[key] = self.frame
        if self.stage == "title" and key in controls.CONFIRM_KEYS:
            self._title_presses += 1
            if self._title_presses == TITLE_PRESSES:
                self._enter("loading")
        elif playing and (self.menu.page or key == "ESC"):
            if self.menu.press(key):
                self._enter("quitting")
        elif playing:
            self._use(key)

    def step(self) -> None:
        """One frame."""
        self.frame += 1
        stage = self.stage
        if stage in ("fight", "outside", "won"):
            self._play()
        elif stage == "entering":
            self._cross_fog()
        elif stage == "died" and self.stage_s >= DYING_S:
            self._enter("loading")
        elif stage == "quitting" and self.stage_s >= QUITTING_S:
            self._enter("title")
        elif stage == "loading" and self.stage_s >= LOADING_S:
            self.respawn()
        self.ring[self.frame % RING_SLOTS] = self.animations()

    def _enter(self, stage: Stage) -> None:
        self.stage: Stage = stage
        self._stage_frame, self._title_presses, self.menu = self.frame, 0, Menu()

    def _use(self, key: str) -> None:
        hero = self.hero
        if command := controls.COMMAND_KEYS.get(key):
            hero.ask(command)
        elif key == controls.CROUCH_KEY:
            hero.crouching = not hero.crouching
        elif key == controls.LOCK_ON_KEY:
            visible = self.stage in ("entering", "fight") and self.boss.hp > 0
            self.camera.press_lock_on(-self.boss.to_hero if visible else None, hero.heading)
            self.has_had_target |= self.camera.locked_on
        elif (
            key == controls.INTERACT_KEY
            and self.stage == "outside"
            and hero.action is None
            and abs(hero.position - self.gate) <= GATE_RANGE
            and in_cone(self.way_in, hero.heading, GATE_CONE_DEG)
        ):
            hero.heading = cmath.phase(self.way_in)
            hero.start(Action(FOG_WALK, 30 * FOG_WALK_S))
            self._enter("entering")

    def _cross_fog(self) -> None:
        hero, frames_left = self.hero, round((FOG_WALK_S - self.stage_s) * FPS) + 1
        hero.frame += 30 * FRAME_S
        hero.position += (self.gate + self.way_in - hero.position) / frames_left
        if frames_left == 1:
            self._enter("won" if self.boss_felled else "fight")

    def _play(self) -> None:
        hero, boss, camera = self.hero, self.boss, self.camera
        hero_before, boss_before = hero.position, boss.position
        to_target = -boss.to_hero if camera.locked_on else None
        if to_target:
            camera.follow(to_target)
        hero.step(self.keys.intent(camera.heading, self.frame), to_target, self.combat.can_critical)
        if self.stage == "fight":
            contact = self.boss_file.radius + HERO_RADIUS
            hero.position = pushed_out(hero.position, boss.position, contact)
            boss.step()
            if self.outline.distance_outside(boss.position):
                boss.position = boss_before
            self.combat.step()
        self._stop_at_fog()
        if self.stage != "outside":
            self._meet_edge(hero_before)
        if hero.hp <= 0:
            hero.start(Action(DEATH, 30 * DYING_S))
            camera.locked_on = False
            self._enter("died")
        elif boss.hp <= 0 and self.stage == "fight":
            self.boss_felled, camera.locked_on = True, False
            boss.move, boss.open_to_critical, self.combat.missiles = None, False, []
            self._enter("won")

    def _stop_at_fog(self) -> None:
        """The fog, and the wall that it is in, lie across the way in."""
        share = dot(self.hero.position - self.gate, self.way_in) / dot(self.way_in, self.way_in)
        allowed = (
            min(share, FOG_SHARES[0]) if self.stage == "outside" else max(share, FOG_SHARES[1])
        )
        self.hero.position += (allowed - share) * self.way_in

    def _meet_edge(self, before: complex) -> None:
        hero = self.hero
        outside = self.outline.distance_outside(hero.position)
        if outside <= self.arena.ledge:
            if hero.anim_id == FALL:  # Only a write to memory brings a falling hero back.
                hero.action, hero.fallen = None, 0.0
        elif self.arena.edge == "wall":
            if outside > self.outline.distance_outside(before):
                hero.position = before
        else:
            if hero.anim_id != FALL:
                hero.start(Action(FALL, math.inf, iframes=math.inf))
            hero.fallen = GRAVITY / 2 * (hero.frame / 30) ** 2
            hero.hp *= hero.fallen < FATAL_DROP
