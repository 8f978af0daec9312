"""The duel in plain Python, a game at a time, written from the rules and not from the arena."""

import math
from dataclasses import dataclass, field

DIRECTIONS = {
    (1, 0): 0, (1, 1): 45, (0, 1): 90, (-1, 1): 135,
    (-1, 0): 180, (1, -1): -45, (0, -1): -90, (-1, -1): -135,
}  # fmt: skip
SWINGS = ("attack", "slash", "reverse_slash")
ACTION_CODES = {None: 0, "attack": 1, "dodge": -1, "slash": 1, "reverse_slash": -1, "dagger": 0.5}


def sixteenths(pixels):
    return round(pixels * 16) / 16


def offset(degrees, pixels):
    radians = math.radians(degrees)
    return sixteenths(pixels * math.cos(radians)), sixteenths(pixels * math.sin(radians))


@dataclass
class Fighter:
    x: float
    y: float
    angle: float
    health: int
    size: float
    action: str | None = None
    elapsed: int = 0
    lock: int = 0
    landed: bool = False


@dataclass
class Game:
    rules: object
    tarnished: Fighter
    margit: Fighter
    daggers: list = field(default_factory=list)
    ticks: int = 0
    fell: bool = False

    @classmethod
    def begin(cls, rules, start):
        start, bodies = [float(x) for x in start], (rules.tarnished, rules.margit)
        poses = zip((start[:3], start[3:]), bodies, strict=True)
        return cls(rules, *(Fighter(*pose, body.health, body.size) for pose, body in poses))

    @property
    def over(self):
        dead = self.tarnished.health <= 0 or self.margit.health <= 0
        return dead or self.ticks >= self.rules.max_ticks

    def tick(self, tarnished_buttons, margit_buttons):
        rules, hero, boss = self.rules, self.tarnished, self.margit
        was_free = hero.lock == 0
        self.ticks += 1
        self.act(hero, rules.tarnished, tarnished_buttons, ("attack", "dodge"))
        self.act(boss, rules.margit, margit_buttons, ("slash", "reverse_slash", "dagger"))
        boss.y = min(max(boss.y, rules.margin), rules.height - rules.margin)
        if was_free and not rules.border <= hero.y <= rules.height - rules.border:
            self.fell, hero.health = True, 0
            return
        self.swing(hero, boss)
        if boss.health > 0:
            self.swing(boss, hero)
            self.throw()

    def act(self, me, body, held, actions):
        if me.lock:
            me.lock, me.elapsed = me.lock - 1, me.elapsed + 1
            if me.action == "dodge":
                self.walk(me, me.angle, self.rules.dodge.speed)
            return
        me.action, me.elapsed, me.landed = next((x for x in actions if x in held), None), 0, False
        if me.action:
            me.lock = getattr(self.rules, me.action).lock_ticks
            if me.action != "dodge":
                return
        way = ("forward" in held) - ("back" in held), ("right" in held) - ("left" in held)
        if way in DIRECTIONS:
            self.walk(me, me.angle + DIRECTIONS[way], body.speed)
        if me.action == "dodge":
            me.angle += DIRECTIONS.get(way, 0)
        else:
            me.angle += body.turn * (("turn_right" in held) - ("turn_left" in held))
        me.angle = (me.angle + 180) % 360 - 180

    def walk(self, me, degrees, pixels):
        dx, dy = offset(degrees, pixels)
        me.x = min(max(me.x + dx, self.rules.margin), self.rules.width - self.rules.margin)
        me.y += dy

    def swing(self, me, foe):
        if me.action in SWINGS and not me.landed:
            swing = getattr(self.rules, me.action)
            if 0 <= (swept := me.elapsed - swing.lead_ticks) < swing.active_ticks:
                angle = me.angle + swing.from_angle + swing.sweep * swept
                dx, dy = offset(angle, swing.reach)
                me.landed = self.wounds(swing, me.x + dx, me.y + dy, angle, foe)

    def throw(self):
        rule, boss = self.rules.dagger, self.margit
        if boss.action == "dagger" and boss.elapsed == rule.lead_ticks:
            self.daggers.append(Fighter(boss.x, boss.y, boss.angle, 0, 0))
        for dagger in self.daggers:
            dx, dy = offset(dagger.angle, rule.speed)
            dagger.x, dagger.y, dagger.elapsed = dagger.x + dx, dagger.y + dy, dagger.elapsed + 1
            if not dagger.landed:
                dagger.landed = self.wounds(rule, dagger.x, dagger.y, dagger.angle, self.tarnished)
        self.daggers = [dagger for dagger in self.daggers if dagger.elapsed < rule.active_ticks]

    def wounds(self, weapon, x, y, degrees, foe):
        if foe.action == "dodge" and foe.elapsed < self.rules.dodge.invulnerable_ticks:
            return False
        cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
        across = sixteenths((weapon.length * cos + weapon.width * sin) / 2) + foe.size / 2
        down = sixteenths((weapon.length * sin + weapon.width * cos) / 2) + foe.size / 2
        if hit := abs(x - foe.x) < across and abs(y - foe.y) < down:
            foe.health = max(foe.health - weapon.damage, 0)
        return hit

    def sense(self, side):
        rules, hero, boss = self.rules, self.tarnished, self.margit
        if side == "tarnished":
            me, foe, bodies, longest = hero, boss, (rules.tarnished, rules.margit), rules.slash
        else:
            me, foe, bodies, longest = boss, hero, (rules.margit, rules.tarnished), rules.dodge
        facing, y = math.radians(foe.angle), 2 * me.y / rules.height - 1
        back = foe.x - foe.size / 2 * math.cos(facing), foe.y - foe.size / 2 * math.sin(facing)
        return [
            *(2 * me.x / rules.width - 1, y, me.angle / 180),
            *(2 * foe.x / rules.width - 1, 2 * foe.y / rules.height - 1, foe.angle / 180),
            *(ACTION_CODES[foe.action] if foe.lock else 0, foe.lock / longest.lock_ticks),
            *(me.health / bodies[0].health, foe.health / bodies[1].health),
            *sighting(me, foe.x, foe.y),
            *sighting(me, *back),
            sighting(foe, me.x, me.y)[1],
            y * math.sin(math.radians(me.angle)),
        ]


def sighting(me, x, y):
    distance = math.hypot(x - me.x, y - me.y)
    bearing, scale = (
        math.atan2(y - me.y, x - me.x) - math.radians(me.angle),
        distance / (distance + 1),
    )
    return (distance - 100) / (distance + 100), scale * math.cos(bearing), scale * math.sin(bearing)


def play_networks(rules, tarnished, margit, start):
    """A whole game between two of neat-python's networks."""
    game = Game.begin(rules, start)
    sides = [
        (x, rules.buttons(x), net) for x, net in (("tarnished", tarnished), ("margit", margit))
    ]
    while not game.over:
        game.tick(
            *(
                {
                    name
                    for name, x in zip(names, net.activate(game.sense(side)), strict=True)
                    if x > 0.5
                }
                for side, names, net in sides
            )
        )
    return game
