"""One tick of the duel, as a pure function. Every array may have any batch shape."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ranni_models.nn.packing import select
from ranni_models.xla import barrier
from ranni_rl.duel.geometry import Hitbox, offset, snap, touches, wrap
from ranni_rl.duel.rules import ACTION_IDS, NO_ACTION, Rules, Side, Swing, foe_of

MIN_START_GAP_SHARE = 0.25  # of the floor's width


class Fighter(NamedTuple):
    x: Any
    y: Any
    angle: Any
    health: Any
    action: Any  # the id of the action that it was in on the last tick
    lock_ticks: Any  # left before it can act again
    landed: Any  # whether this swing has done its damage
    walked: Any  # pixels so far
    approached: Any  # the part of that which was towards the foe


class Dagger(NamedTuple):
    x: Any
    y: Any
    angle: Any
    flight_ticks: Any  # left, counting this one
    landed: Any


class Duel(NamedTuple):
    tarnished: Fighter
    margit: Fighter
    daggers: tuple[Dagger, ...]  # the newest first
    fell: Any
    ticks: Any

    def fighter(self, side: Side) -> Fighter:
        return getattr(self, side)


def fixed_start(rules: Rules) -> Array:
    """A start is x, y and angle of the Tarnished, then of Margit, along the first axis."""
    bodies = rules.tarnished, rules.margit
    return jnp.array([(b.start_x, b.start_y, b.start_angle) for b in bodies], jnp.float32).ravel()


def varied_start(rules: Rules, uniforms: Any) -> Any:
    """Anywhere on the floor, facing any way, and well apart. Takes six draws, NumPy's or JAX's."""
    xp = uniforms.__array_namespace__()
    u, gap = uniforms, MIN_START_GAP_SHARE
    margit_x = (u[0] + gap + (1 - 2 * gap) * u[3]) % 1
    width, height = rules.width - 2 * rules.margin, rules.height - 2 * rules.margin
    poses = [
        (rules.margin + x * width, rules.margin + y * height, 360 * angle - 180)
        for x, y, angle in ((u[0], u[1], u[2]), (margit_x, u[4], u[5]))
    ]
    return xp.floor(xp.stack([*poses[0], *poses[1]]))


def reset_duel(rules: Rules, start: Array) -> Duel:
    zero, no = jnp.zeros_like(start[0]), jnp.zeros(start[0].shape, bool)

    def fighter(pose: Array, health: int) -> Fighter:
        x, y, angle = snap(pose[0]), snap(pose[1]), wrap(pose[2])
        return Fighter(x, y, angle, zero + health, zero + NO_ACTION, zero, no, zero, zero)

    return Duel(
        fighter(start[:3], rules.tarnished.health),
        fighter(start[3:], rules.margit.health),
        (Dagger(zero, zero, zero, zero, no),) * rules.dagger_slots,
        fell=no,
        ticks=zero.astype(jnp.int32),
    )


def won(duel: Duel, side: Side) -> Any:
    return duel.fighter(foe_of(side)).health <= 0


def result(duel: Duel, side: Side) -> Any:
    """1 for a win, -1 for a loss, and otherwise 0."""
    return 1 * won(duel, side) - 1 * won(duel, foe_of(side))


def is_over(rules: Rules, duel: Duel) -> Array:
    return won(duel, "tarnished") | won(duel, "margit") | (duel.ticks >= rules.max_ticks)


def step_duel(rules: Rules, duel: Duel, tarnished_press: Array, margit_press: Array) -> Duel:
    """A press has a bit for each of `rules.buttons`. A game that is over stays as it is."""
    tarnished = _act(rules, "tarnished", duel.tarnished, duel.margit, tarnished_press)
    margit = _act(rules, "margit", duel.margit, duel.tarnished, margit_press)
    over_pit = (tarnished.y < rules.border) | (tarnished.y > rules.height - rules.border)
    fell = over_pit & (duel.tarnished.lock_ticks == 0)
    tarnished = tarnished._replace(health=jnp.where(fell, 0, tarnished.health))
    tarnished, margit = _strike(rules, "tarnished", tarnished, margit, ~fell)
    exposed = (margit.health > 0) & ~is_invulnerable(rules, tarnished)
    margit, tarnished = _strike(rules, "margit", margit, tarnished, exposed)
    daggers, tarnished = _dagger_hits(
        rules, _move_daggers(rules, duel.daggers, margit), tarnished, exposed
    )
    return select(
        barrier(is_over(rules, duel)), duel, Duel(tarnished, margit, daggers, fell, duel.ticks + 1)
    )


def is_invulnerable(rules: Rules, tarnished: Fighter) -> Array:
    elapsed = rules.dodge.lock_ticks - tarnished.lock_ticks
    return (tarnished.action == ACTION_IDS["dodge"]) & (elapsed < rules.dodge.invulnerable_ticks)


def swing_hitboxes(rules: Rules, side: Side, fighter: Fighter) -> list[tuple[Swing, Hitbox]]:
    found = []
    for name, swing in rules.actions(side).items():
        if isinstance(swing, Swing):
            swept = swing.lock_ticks - fighter.lock_ticks - swing.lead_ticks
            active = (fighter.action == ACTION_IDS[name]) & (swept >= 0)
            angle = barrier(fighter.angle + swing.from_angle + swing.sweep * swept)
            dx, dy = offset(angle, swing.reach)
            hitbox = Hitbox(
                fighter.x + dx, fighter.y + dy, angle, active & (swept < swing.active_ticks)
            )
            found.append((swing, hitbox))
    return found


def dagger_hitbox(dagger: Dagger) -> Hitbox:
    return Hitbox(dagger.x, dagger.y, dagger.angle, dagger.flight_ticks > 0)


def _act(rules: Rules, side: Side, me: Fighter, foe: Fighter, press: Array) -> Fighter:
    body, free = rules.body(side), me.lock_ticks == 0
    held = {name: free & (press >> bit & 1 == 1) for bit, name in enumerate(rules.buttons(side))}
    action, lock_ticks = jnp.where(free, NO_ACTION, me.action), jnp.maximum(me.lock_ticks - 1, 0)
    for name, move in reversed(rules.actions(side).items()):
        action = jnp.where(held[name], ACTION_IDS[name], action)
        lock_ticks = jnp.where(held[name], move.lock_ticks, lock_ticks)

    action, lock_ticks = barrier((action, lock_ticks))

    def balance(more: str, less: str) -> Array:
        return held[more].astype(jnp.float32) - held[less]

    ahead, right = balance("forward", "back"), balance("right", "left")
    unhindered, dodging = action == NO_ACTION, action == ACTION_IDS["dodge"]
    heading = me.angle + jnp.where(right == 0, 180 * (ahead < 0), right * (90 - 45 * ahead))
    walking = ((ahead != 0) | (right != 0)) & (unhindered | dodging)
    speed = jnp.where(dodging & ~free, rules.dodge.speed, walking * body.speed)
    turned = me.angle + unhindered * body.turn * balance("turn_right", "turn_left")
    heading, speed = barrier((heading, speed))
    return _moved(rules, side, me, foe, *offset(heading, speed))._replace(
        angle=barrier(wrap(jnp.where(dodging, heading, turned))),
        action=action,
        lock_ticks=lock_ticks,
        landed=me.landed & ~free,
    )


def _moved(rules: Rules, side: Side, me: Fighter, foe: Fighter, dx: Array, dy: Array) -> Fighter:
    x, y = jnp.clip(me.x + dx, rules.margin, rules.width - rules.margin), me.y + dy
    if side == "margit":
        y = jnp.clip(y, rules.margin, rules.height - rules.margin)

    x, y = barrier((x, y))

    def length(dx: Array, dy: Array) -> Array:
        return jnp.sqrt(dx * dx + dy * dy)

    closed = length(foe.x - me.x, foe.y - me.y) - length(foe.x - x, foe.y - y)
    return me._replace(
        x=x, y=y, walked=me.walked + length(x - me.x, y - me.y), approached=me.approached + closed
    )


def _strike(
    rules: Rules, side: Side, me: Fighter, foe: Fighter, exposed: Array
) -> tuple[Fighter, Fighter]:
    size = rules.body(foe_of(side)).size
    for swing, hitbox in swing_hitboxes(rules, side, me):
        hit = barrier(touches(hitbox, swing, foe.x, foe.y, size) & exposed & ~me.landed)
        me, foe = me._replace(landed=me.landed | hit), _hurt(foe, hit * swing.damage)
    return me, foe


def _move_daggers(rules: Rules, daggers: tuple[Dagger, ...], margit: Fighter) -> list[Dagger]:
    rule, flying = rules.dagger, []
    due = rule.lock_ticks - margit.lock_ticks == rule.lead_ticks
    thrown = (margit.action == ACTION_IDS["dagger"]) & due
    new = Dagger(margit.x, margit.y, margit.angle, rule.active_ticks + 1.0, False)
    for dagger, newer in zip(daggers, (new, *daggers), strict=False):
        dagger = jax.tree.map(lambda a, b: jnp.where(thrown, a, b), newer, dagger)
        ticks = jnp.maximum(dagger.flight_ticks - 1, 0)
        dx, dy = offset(dagger.angle, rule.speed * (ticks > 0))
        flying.append(dagger._replace(x=dagger.x + dx, y=dagger.y + dy, flight_ticks=ticks))
    return flying


def _dagger_hits(
    rules: Rules, daggers: list[Dagger], foe: Fighter, exposed: Array
) -> tuple[tuple[Dagger, ...], Fighter]:
    after = []
    for dagger in daggers:
        hit = touches(dagger_hitbox(dagger), rules.dagger, foe.x, foe.y, rules.tarnished.size)
        hit &= exposed & ~dagger.landed
        after.append(dagger._replace(landed=dagger.landed | hit))
        foe = _hurt(foe, hit * rules.dagger.damage)
    return tuple(after), foe


def _hurt(fighter: Fighter, damage: Array) -> Fighter:
    return fighter._replace(health=jnp.maximum(fighter.health - damage, 0))
