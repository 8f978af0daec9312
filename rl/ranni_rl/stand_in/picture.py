"""What the stand-in's screen shows: the fight from above, with +Y up, and the game's HUD."""

import math
from functools import cache

import cv2
import numpy as np

from ranni_rl.stand_in.game.boss import Boss
from ranni_rl.stand_in.game.characters import HERO_RADIUS
from ranni_rl.stand_in.game.combat import strike_pose
from ranni_rl.stand_in.game.geometry import unit
from ranni_rl.stand_in.game.hero import SWING_ARC_DEG
from ranni_rl.stand_in.game.world import FOG_SHARES, World
from ranni_rl.stand_in.hud import draw_hud
from ranni_rl.stand_in.memory import FP

MIN_VIEW, TILE = 16, 4  # metres: from the top of the picture to the bottom, and of the paving
WARNING_S, AFTERGLOW_S = 0.7, 0.12  # for which a strike shows before and after it is active
LIMBS = 3
# BGR. None is near the HUD's colours.
_VOID, _GROUND, _JOINT, _FOG = (62, 56, 52), (100, 94, 88), (88, 82, 77), (215, 200, 190)
_BOSS, _BROKEN, _WARNING, _STRIKE = (
    (150, 70, 120),
    (225, 190, 215),
    (190, 140, 200),
    (235, 120, 255),
)
_HERO, _INVULNERABLE, _SWING, _LINE = (235, 170, 70), (255, 245, 225), (250, 225, 160), (40, 35, 35)
_SHIFT = 4  # bits after the point, in pixel positions


class _Canvas:
    """Draws in metres."""

    def __init__(self, width: int, height: int, centre: complex, view: float) -> None:
        self.image = _backdrop(width, height).copy()
        self.centre, self._scale = centre, height / view
        self._middle = complex(width / 2, 0.45 * height)

    def _pixels(self, points: list[complex]) -> np.ndarray:
        at = self._middle + np.conj(np.array(points) - self.centre) * self._scale
        return (np.stack([at.real, at.imag], 1).clip(-1e5, 1e5) * 2**_SHIFT).astype(np.int32)

    def fill(self, points: list[complex], colour: tuple) -> None:
        cv2.fillPoly(self.image, [self._pixels(points)], colour, cv2.LINE_AA, _SHIFT)

    def line(self, points: list[complex], colour: tuple, width: float = 0.06) -> None:
        thickness = max(round(width * self._scale), 1)
        cv2.polylines(
            self.image, [self._pixels(points)], False, colour, thickness, cv2.LINE_AA, _SHIFT
        )

    def body(self, position: complex, heading: float, radius: float, colour: tuple) -> None:
        self.fill(_sector(position, heading, radius, 360), colour)
        nose = [position + radius * unit(heading) * corner for corner in (1, 0.45j, -0.45j)]
        self.fill(nose, _LINE)


def draw(world: World, width: int, height: int) -> np.ndarray:
    """BGR."""
    if not world.loaded:
        return np.zeros((height, width, 3), np.uint8)
    hero, boss, character = world.hero, world.boss, world.character
    fighting = world.stage in ("fight", "died") and boss.hp > 0
    apart = -boss.to_hero * fighting
    view = max(MIN_VIEW, 1.8 * abs(apart.imag), 1.3 * abs(apart.real) * height / width)
    canvas = _Canvas(width, height, hero.position + apart / 2, view)
    _draw_ground(canvas, world, view * width / height)
    _draw_swing(canvas, world)
    if boss.hp > 0:
        _draw_boss(canvas, boss)
    _draw_hero(canvas, world)
    for missile in world.combat.missiles:
        canvas.line([missile.position - missile.direction, missile.position], _STRIKE, 0.2)
    if world.menu.page:
        style = cv2.FONT_HERSHEY_SIMPLEX, height / 540, _FOG
        cv2.putText(canvas.image, f"Menu: {world.menu.page}", (width // 12, height // 4), *style)
    bars = (hero.hp, character.hp), (FP, FP), (max(hero.stamina, 0), character.stamina)
    banner = world.stage if world.stage_s < 6 else ""
    boss_hp_frac = boss.hp / boss.file.hp if fighting else None
    draw_hud(canvas.image, bars, boss_hp_frac, banner, boss.file.name)
    return canvas.image


def _sector(tip: complex, heading: float, radius: float, arc_deg: float) -> list[complex]:
    angles = heading + math.radians(arc_deg) * np.linspace(-0.5, 0.5, 25)
    rim = (tip + radius * np.exp(1j * angles)).tolist()
    return rim if arc_deg == 360 else [tip, *rim, tip]


@cache
def _backdrop(width: int, height: int) -> np.ndarray:
    return np.full((height, width, 3), _VOID, np.uint8)


def _draw_ground(canvas: _Canvas, world: World, span: float) -> None:
    canvas.fill(world.outline.corners, _GROUND)
    corner = complex(canvas.centre.real // TILE, canvas.centre.imag // TILE) * TILE
    count = min(math.ceil(span / TILE / 2) + 1, 30)
    for along in (1, 1j):
        for index in range(-count, count + 1):
            middle = corner + index * TILE * along * 1j
            canvas.line([middle - span * along, middle + span * along], _JOINT, 0)
    fog, across = (
        world.gate + sum(FOG_SHARES) / 2 * world.way_in,
        2j * world.way_in / abs(world.way_in),
    )
    canvas.line([fog - across, fog + across], _FOG, 0.3)


@cache
def _choreography(anim_id: int) -> np.ndarray:
    """For each limb: where it starts, how far it swings, how fast, and from what phase."""
    low, high = [-1.6, 0.4, 0.6, 0], [1.6, 1.2, 2, 6.3]
    return np.random.default_rng(anim_id).uniform(low, high, (LIMBS, 4))


def _draw_boss(canvas: _Canvas, boss: Boss) -> None:
    """A strike's outline fills from the tip as it nears. The limbs' pose tells moves apart."""
    for strike in boss.move.strikes if boss.move else ():
        lead_s, pose = strike.at_s - boss.move_s, strike_pose(boss, strike)
        reach, arc_deg = (
            (boss.file.radius + 1.5, 10) if strike.speed else (strike.range, strike.arc_deg)
        )
        if 0 < lead_s < WARNING_S:
            canvas.line(_sector(*pose, reach, arc_deg), _WARNING)
            canvas.fill(_sector(*pose, reach * (1 - lead_s / WARNING_S), arc_deg), _WARNING)
        elif -strike.active_s - AFTERGLOW_S < lead_s <= 0:
            canvas.fill(_sector(*pose, reach, arc_deg), _STRIKE)
    radius = boss.file.radius
    for limb, (start, swing, pace, phase) in enumerate(_choreography(boss.anim_id)):
        way = unit(boss.heading + start + swing * math.sin(pace * boss.move_s + phase))
        tip = boss.position + way * (radius + 1.3 - 0.3 * limb)
        canvas.line([boss.position, tip], (130 + 50 * limb, 235 - 60 * limb, 200), 0.18)
    canvas.body(boss.position, boss.heading, radius, _BOSS if boss.stance else _BROKEN)


def _draw_swing(canvas: _Canvas, world: World) -> None:
    hero, action = world.hero, world.hero.action
    if action and action.blow and hero.frame < action.hit_frame + 6:
        reach = hero.character.weapon.reach
        swing = _sector(hero.position, hero.heading, reach, SWING_ARC_DEG)
        (canvas.fill if hero.frame >= action.hit_frame else canvas.line)(swing, _SWING)


def _draw_hero(canvas: _Canvas, world: World) -> None:
    hero = world.hero
    colour = _INVULNERABLE if hero.invulnerable else _HERO
    canvas.body(hero.position, hero.heading, HERO_RADIUS, colour)
    if world.camera.locked_on:
        canvas.fill(_sector(world.boss.position, 0, 0.12, 360), _INVULNERABLE)
