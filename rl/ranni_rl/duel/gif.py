"""A game as an animated GIF."""

import cmath
import math
from pathlib import Path

from PIL import Image, ImageDraw

from ranni_rl.duel.rules import SIDES, TICK_HZ, Rules
from ranni_rl.duel.traces import GameTrace, weapons

COLOURS = {
    "floor": "#262b38",
    "wall": "#565f73",
    "pit": "#07080c",
    "tarnished": "#63b3ed",
    "margit": "#e9b44c",
    "hurt": "#ef476f",
    "blade": "#f7fafc",
}
LONGER_SIDE = 600  # pixels
TICKS_PER_FRAME, MAX_FRAMES = 3, 400
LAST_FRAME_MS = 1500


def write_gif(path: Path, rules: Rules, trace: GameTrace) -> None:
    ticks = len(trace.invulnerable) - 1
    stride = max(TICKS_PER_FRAME, -(-ticks // MAX_FRAMES))
    first, *rest = (_frame(rules, trace, tick) for tick in [*range(0, ticks, stride), ticks])
    durations_ms = [1000 * stride // TICK_HZ] * len(rest) + [LAST_FRAME_MS]
    first.save(path, "GIF", save_all=True, append_images=rest, duration=durations_ms, loop=0)


def _frame(rules: Rules, trace: GameTrace, tick: int) -> Image.Image:
    width, height, border = rules.width, rules.height, rules.border
    scale = LONGER_SIDE / max(width, height)
    image = Image.new("P", (math.ceil(width * scale), math.ceil(height * scale)))
    image.putpalette(bytes.fromhex("".join(colour[1:] for colour in COLOURS.values())))
    pen = ImageDraw.Draw(image)

    def box(
        x: float, y: float, length: float, breadth: float, colour: str, angle: float = 0
    ) -> None:
        centre, turn = complex(x, y), cmath.rect(1, math.radians(angle))
        corners = [
            complex(a * length, b * breadth) / 2 for a, b in ((1, 1), (1, -1), (-1, -1), (-1, 1))
        ]
        points = [(centre + turn * corner) * scale for corner in corners]
        pen.polygon([(z.real, z.imag) for z in points], fill=list(COLOURS).index(colour))

    for y in (0, height):
        box(width / 2, y, width, 2 * border, "pit")
    for x in (0, width):
        box(x, height / 2, 2 * border, height, "wall")
    for index, side in reversed(list(enumerate(SIDES))):
        fighter, body = trace.duel.fighter(side), rules.body(side)
        x, y, angle = (float(track[tick]) for track in (fighter.x, fighter.y, fighter.angle))
        hurt = fighter.health[tick] < fighter.health[max(tick - TICKS_PER_FRAME, 0)]
        faded = side == "tarnished" and trace.invulnerable[tick]
        box(x, y, body.size, body.size, "hurt" if hurt else "wall" if faded else side, angle)
        ahead = cmath.rect(0.3 * body.size, math.radians(angle))
        box(x + ahead.real, y + ahead.imag, body.size / 7, body.size * 0.6, "pit", angle)
        left, full = width * (0.1 + 0.43 * index), width * 0.37
        box(left + full / 2, height / 16, full, height / 36, "floor")
        if length := full * float(fighter.health[tick]) / body.health:
            box(left + length / 2, height / 16, length, height / 36, side)
    for (_, weapon), hitbox in zip(weapons(rules), trace.hitboxes, strict=True):
        if hitbox.active[tick]:
            box(
                hitbox.x[tick],
                hitbox.y[tick],
                weapon.length,
                weapon.width,
                "blade",
                hitbox.angle[tick],
            )
    return image
