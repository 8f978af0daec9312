"""A fighter's observation. Everything is scaled to about -1 to 1."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from ranni_models.xla import barrier
from ranni_rl.duel.arena import Duel, Fighter
from ranni_rl.duel.geometry import cosine, sine
from ranni_rl.duel.rules import ACTION_IDS, Rules, Side, foe_of

NEAR = 100  # pixels, at which a distance reads 0
INPUTS = (
    *("x", "y", "angle", "foe_x", "foe_y", "foe_angle", "foe_action", "foe_time_left"),
    *("health", "foe_health"),
    # The same, relative to the fighter. A small network cannot do this trigonometry.
    *("foe_distance", "foe_ahead", "foe_right"),
    *("back_distance", "back_ahead", "back_right"),
    *("foe_faces_me", "pit_ahead"),
)


def distance_input(pixels: Any) -> Any:
    return (pixels - NEAR) / (pixels + NEAR)


def observe_duel(rules: Rules, duel: Duel, side: Side) -> list[Array]:
    """An array for each of `INPUTS`. The foe's back is the middle of its hurt box's far edge."""
    me, foe, foe_body = duel.fighter(side), duel.fighter(foe_of(side)), rules.body(foe_of(side))
    x, foe_x = (one.x * (2 / rules.width) - 1 for one in (me, foe))
    y, foe_y = (one.y * (2 / rules.height) - 1 for one in (me, foe))
    dx, dy, foe_cos, foe_sin = foe.x - me.x, foe.y - me.y, cosine(foe.angle), sine(foe.angle)
    back = dx - foe_body.size / 2 * foe_cos, dy - foe_body.size / 2 * foe_sin
    return [
        *(x, y, me.angle / 180, foe_x, foe_y, foe.angle / 180),
        *_action_inputs(rules, foe_of(side), foe),
        *(me.health / rules.body(side).health, foe.health / foe_body.health),
        *_distance_and_bearing(dx, dy, me.angle),
        *_distance_and_bearing(*back, me.angle),
        _distance_and_bearing(-dx, -dy, foe.angle)[1],
        y * sine(me.angle),
    ]


def _action_inputs(rules: Rules, side: Side, fighter: Fighter) -> tuple[Array, Array]:
    actions = rules.actions(side)
    code = sum(
        (fighter.action == ACTION_IDS[name]) * value
        for name, value in zip(actions, (1.0, -1.0, 0.5), strict=False)
    )
    longest_lock = max(1, *(action.lock_ticks for action in actions.values()))
    return (fighter.lock_ticks > 0) * code, fighter.lock_ticks / longest_lock


def _distance_and_bearing(dx: Array, dy: Array, angle: Array) -> tuple[Array, Array, Array]:
    """How far something is, and the cosine and sine of its bearing."""
    distance, cos, sin = barrier(jnp.sqrt(dx * dx + dy * dy)), cosine(angle), sine(angle)
    ahead, right = dx * cos + dy * sin, dy * cos - dx * sin
    return distance_input(distance), ahead / (distance + 1), right / (distance + 1)
