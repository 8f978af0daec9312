"""The hero: one action at a time, and a buffer that remembers the next."""

import cmath
import math
import random
from typing import Literal, NamedTuple

from ranni_rl.stand_in.game import characters as numbers
from ranni_rl.stand_in.game.characters import STAGGERS, Blow, Character
from ranni_rl.stand_in.game.geometry import FRAME_S, turned, unit, wrapped

IDLE, RUN, SPRINT, CROUCH = 10000000, 10020100, 10020200, 390000
BACKSTEP, FLASK, EMPTY_FLASK, CRITICAL = 27000, 50110, 50050, 10031700
LIGHT, WIND_UP, HEAVY, CHARGED = 10030000, 10030500, 10030505, 10030501
FOG_WALK, FALL, DEATH = 60060, 4000, 17002

# Fitted to the recordings.
BUFFER_S = 0.35
ROLL_SCATTER_DEG = 34.0  # of rolls at the target: real ones glance off its body, and the ground
# Invented.
TURN_DEG_S = 720
LUNGE, SWING_ARC_DEG, ACTIVE_FRAMES = 0.9, 100, 4
MIN_WIND_UP_FRAMES, FULL_CHARGE_FRAMES = 14, 28

Command = Literal["roll", "light", "heavy", "flask"]


class Action(NamedTuple):
    """Times are the game's frames, at 30 a second, from the action's start."""

    anim_id: int
    frames: float  # until the hero can walk
    roll_frame: float = math.inf
    attack_frame: float = math.inf
    iframes: float = 0
    travel: complex = 0j
    travel_frames: float = 1
    hit_frame: float = math.inf
    blow: Blow | None = None


class Intent(NamedTuple):
    """What is being held. `direction` is a unit vector, or 0."""

    direction: complex = 0j
    sprint: bool = False
    heavy: bool = False


class Hero:
    def __init__(
        self, character: Character, position: complex, heading: float, rng: random.Random
    ) -> None:
        self.character, self.position, self.heading, self._rng = character, position, heading, rng
        self.hp, self.stamina = character.hp, float(character.stamina)
        self.flasks, self.fallen, self.crouching = character.flasks, 0.0, False
        self.action: Action | None = None
        self.anim_id, self.frame = IDLE, 0.0
        self.blow_landed = False
        self._buffered: Command | None = None
        self._buffer_left_s = self._rest_s = 0.0
        self._staggers_in_a_row = 0

    @property
    def invulnerable(self) -> bool:
        return self.action is not None and self.frame < self.action.iframes

    @property
    def knocked_down(self) -> bool:
        return self.anim_id == STAGGERS["knockdown"].anim_id

    @property
    def active_blow(self) -> Blow | None:
        action = self.action
        return (
            action.blow if action and 0 <= self.frame - action.hit_frame < ACTIVE_FRAMES else None
        )

    def ask(self, command: Command) -> None:
        """It happens as soon as it can, unless that takes too long or another is asked for."""
        self._buffered, self._buffer_left_s = command, BUFFER_S

    def step(self, intent: Intent, to_target: complex | None, can_critical: bool) -> None:
        """One frame. `to_target` is the way to the boss, while locked on."""
        self.frame += 30 * FRAME_S
        if self.action and self.frame >= self.action.frames:
            self.action, self._staggers_in_a_row = None, 0
        if self._buffered:
            self._try_buffered(intent, to_target, can_critical)
        if self.action:
            self._act(self.action, intent, to_target)
        else:
            self._move(intent, to_target)
        self._rest_s -= FRAME_S
        if self._rest_s <= 0:
            self.stamina = min(
                self.stamina + numbers.STAMINA_PER_S * FRAME_S, self.character.stamina
            )

    def start(self, action: Action) -> None:
        self.action, self.anim_id, self.frame = action, action.anim_id, 0.0
        self.blow_landed = self.crouching = False

    def stagger(self, size: str, away: complex) -> None:
        stagger = STAGGERS[size]
        roll_frame = stagger.roll_frames[min(self._staggers_in_a_row, 2)]
        self._staggers_in_a_row += 1
        self._buffered = None
        iframes = stagger.frames if size == "knockdown" else 0
        push = stagger.push * unit(cmath.phase(away))
        self.start(Action(stagger.anim_id, stagger.frames, roll_frame, math.inf, iframes, push, 9))

    def _try_buffered(self, intent: Intent, to_target: complex | None, can_critical: bool) -> None:
        command, action = self._buffered, self.action
        free_frame = (
            (action.roll_frame if command == "roll" else action.attack_frame) if action else 0
        )
        if self.frame < free_frame or (self.stamina <= 0 and command != "flask"):
            self._buffer_left_s -= FRAME_S
            self._buffered = command if self._buffer_left_s > 0 else None
            return
        self._buffered, self._staggers_in_a_row = None, 0
        weapon = self.character.weapon
        if command == "roll":
            self._roll(intent.direction, to_target)
        elif command == "flask":
            self.start(Action(FLASK if self.flasks else EMPTY_FLASK, numbers.FLASK_FRAMES))
        elif command == "heavy":
            self.start(Action(WIND_UP, math.inf))
        elif can_critical:
            self.start(Action(CRITICAL, 75, iframes=75, hit_frame=30, blow=weapon.critical))
        else:
            self._swing(LIGHT, weapon.light, *weapon.light_frames)

    def _roll(self, direction: complex, to_target: complex | None) -> None:
        if not direction:
            self._spend(numbers.BACKSTEP_STAMINA, 20)
            self.start(Action(BACKSTEP, 20, 18, 14, 0, -2 * unit(self.heading), 12))
            return
        roll, side = self.character.roll, _side(direction, to_target)
        heading = cmath.phase(direction)
        if to_target and side == 0:  # The recordings say nothing of other rolls.
            heading += math.radians(self._rng.gauss(0, ROLL_SCATTER_DEG))
        travel = (roll.back_distance if side == 1 else roll.distance) * unit(heading)
        self.heading = cmath.phase(to_target or direction)
        self._spend(numbers.ROLL_STAMINA, 30)
        free_frames = roll.next_roll_frame + 1, roll.next_roll_frame, roll.attack_frame
        self.start(Action(roll.anim_id + side, *free_frames, roll.iframes, travel, 20))

    def _swing(self, anim_id: int, blow: Blow, hit: int, attack: int, roll: int, walk: int) -> None:
        self._spend(blow.stamina, roll)
        lunge = LUNGE * unit(self.heading)
        self.start(Action(anim_id, walk, roll, attack, 0, lunge, hit, hit, blow))

    def _spend(self, stamina: float, rest_frames: float) -> None:
        self.stamina = max(self.stamina - stamina, numbers.MIN_STAMINA)
        self._rest_s = rest_frames / 30

    def _act(self, action: Action, intent: Intent, to_target: complex | None) -> None:
        if (share := self.frame / action.travel_frames) < 1:
            # It starts at one and a half times its mean speed, and slows to half.
            pace = 1.5 - share - 15 * FRAME_S / action.travel_frames
            self.position += action.travel * pace * 30 * FRAME_S / action.travel_frames
        aiming = action.anim_id == WIND_UP or (action.blow and self.frame < action.hit_frame - 3)
        if aiming and (way := to_target or intent.direction):
            self.heading = turned(self.heading, way, TURN_DEG_S)
        if action.anim_id == WIND_UP:
            self._rest_s, weapon = 2 * FRAME_S, self.character.weapon
            if self.frame >= FULL_CHARGE_FRAMES:  # It hits at frame 35, and can roll at 50.
                self._swing(CHARGED, weapon.charged, 7, 20, 22, 30)
            elif self.frame >= MIN_WIND_UP_FRAMES and not intent.heavy:
                self._swing(HEAVY, weapon.heavy, 7, 20, 22, 30)
        elif action.anim_id == FLASK and self.frame == numbers.FLASK_HEALS_FRAME:
            self.flasks -= 1
            self.hp = min(self.hp + self.character.flask_hp, self.character.hp)

    def _move(self, intent: Intent, to_target: complex | None) -> None:
        direction, speed = intent.direction, numbers.RUN_SPEED
        anim_id = CROUCH if self.crouching else IDLE
        if direction:
            anim_id, self.crouching = RUN + _side(direction, to_target), False
        if direction and intent.sprint:
            if self.stamina > 0:
                anim_id, speed, to_target = SPRINT, numbers.SPRINT_SPEED, None
            self._spend(numbers.SPRINT_STAMINA_PER_S * FRAME_S * (self.stamina > 0), 2)
        self.position += direction * speed * FRAME_S
        if way := to_target or direction:
            self.heading = turned(self.heading, way, TURN_DEG_S)
        if anim_id != self.anim_id:
            self.anim_id, self.frame = anim_id, 0.0


def _side(direction: complex, to_target: complex | None) -> int:
    """What an animation's id gains: 0 forward, 1 back, 2 left, 3 right."""
    angle = math.degrees(wrapped(cmath.phase(direction / to_target))) if to_target else 0
    return 0 if abs(angle) < 60 else 1 if abs(angle) > 120 else 2 if angle > 0 else 3
