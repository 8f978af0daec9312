"""Who hits whom."""

import cmath
import math
import random
from dataclasses import dataclass

from ranni_rl.stand_in.game.boss import Boss
from ranni_rl.stand_in.game.boss_file import Strike
from ranni_rl.stand_in.game.characters import CRITICAL_RANGE, HERO_RADIUS
from ranni_rl.stand_in.game.damage import damage
from ranni_rl.stand_in.game.geometry import FPS, FRAME_S, distance_to_segment, in_cone, unit
from ranni_rl.stand_in.game.hero import CRITICAL, FLASK, SWING_ARC_DEG, Hero

MISSILE_RADIUS = 0.2
CRITICAL_CONE_DEG = 120


@dataclass
class Missile:
    strike: Strike
    position: complex
    direction: complex
    left_to_fly: float


def strike_pose(boss: Boss, strike: Strike) -> tuple[complex, float]:
    """Where the strike's sector has its tip, and the heading of its middle."""
    centre = math.radians(-strike.centre_deg if boss.mirrored else strike.centre_deg)
    return boss.position + strike.ahead * unit(boss.heading), boss.heading + centre


class Combat:
    def __init__(self, hero: Hero, boss: Boss, rng: random.Random) -> None:
        self.hero, self.boss, self._rng = hero, boss, rng
        self.missiles: list[Missile] = []

    @property
    def can_critical(self) -> bool:
        boss = self.boss
        return (
            boss.open_to_critical
            and abs(boss.to_hero) <= CRITICAL_RANGE
            and in_cone(boss.to_hero, boss.heading, CRITICAL_CONE_DEG)
        )

    def step(self) -> None:
        """One frame, after both have moved."""
        hero, boss = self.hero, self.boss
        if hero.action and hero.frame == 0:
            if hero.anim_id == FLASK:
                boss.see_flask()
            elif hero.anim_id == CRITICAL:
                boss.hold_for_critical(hero.action.frames / 30 + 0.5)
        self._hero_strikes()
        for index, strike in enumerate(boss.move.strikes if boss.move and boss.hp else ()):
            since = boss.frame - round(strike.at_s * FPS)
            active = 0 <= since < max(round(strike.active_s * FPS), 1)
            if active and index not in boss.spent_strikes and self._boss_strikes(strike):
                boss.spent_strikes.add(index)
        if self.missiles:
            self.missiles = [missile for missile in self.missiles if self._flies_on(missile)]

    def _hero_strikes(self) -> None:
        hero, boss = self.hero, self.boss
        if (blow := hero.active_blow) is None or hero.blow_landed:
            return
        weapon, offset = hero.character.weapon, -boss.to_hero
        near = abs(offset) <= weapon.reach + boss.file.radius
        if hero.anim_id == CRITICAL or (near and in_cone(offset, hero.heading, SWING_ARC_DEG)):
            attack, hero.blow_landed = weapon.attack_rating * blow.motion_value, True
            dealt = damage(attack, boss.file.defence, hero.character.damage_dealt_factor)
            boss.take_blow(dealt, blow.stance)

    def _boss_strikes(self, strike: Strike) -> bool:
        """Whether the strike is spent: it has hit, or been thrown."""
        origin, heading = strike_pose(self.boss, strike)
        offset = self.hero.position - origin
        in_arc = in_cone(offset, heading, strike.arc_deg)
        if strike.speed:
            error = math.radians(self._rng.gauss(0, strike.scatter_deg))
            direction = unit((cmath.phase(offset) if in_arc else heading) + error)
            self.missiles.append(Missile(strike, origin, direction, strike.range))
            return True
        if not in_arc or abs(offset) > strike.range + HERO_RADIUS or self.hero.invulnerable:
            return False
        in_core = strike.core_arc_deg and in_cone(offset, heading, strike.core_arc_deg)
        self._hurt(strike, (in_core and strike.core_power) or strike.power, self.boss.to_hero)
        return True

    def _flies_on(self, missile: Missile) -> bool:
        start, length = missile.position, (missile.strike.speed or 0) * FRAME_S
        missile.position += missile.direction * min(length, missile.left_to_fly)
        missile.left_to_fly -= length
        miss = distance_to_segment(self.hero.position, start, missile.position)
        if miss <= HERO_RADIUS + MISSILE_RADIUS and not self.hero.invulnerable:
            self._hurt(missile.strike, missile.strike.power, missile.direction)
            return False
        return missile.left_to_fly > 0

    def _hurt(self, strike: Strike, power: float, away: complex) -> None:
        hero, character = self.hero, self.hero.character
        attack, kind = power * self.boss.file.attack_factor, strike.kind
        taken = damage(attack, character.defence[kind], character.armour_factor[kind])
        hero.hp = max(hero.hp - taken, 0)
        hero.stagger(strike.stagger, away)
