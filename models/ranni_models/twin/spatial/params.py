"""The spatial twin's arrays. Positions are complex numbers, and times are seconds.

`member` indexes an ensemble of fits that the recordings cannot tell apart. `tick` indexes the time
in an animation. Move 0 stands for every unknown animation, and is never played.
"""

from typing import Any, NamedTuple

import numpy as np

from ranni_datasets.game.arena import DistanceField

MEMBERS = 8
DISTANCE_KNOTS = np.array([1.6, 2.2, 2.8, 3.5, 4.3, 5.2, 6.2, 7.5, 9, 11, 15], np.float32)
BEARING_KNOTS = np.radians([30, 60, 80, 100, 120, 150], dtype=np.float32)
COOLDOWN_KNOTS_S = np.array([5, 10, 15, 20, 30, 40, 1000], np.float32)
NEVER_S = 1e4  # since a move that has not been made in this fight
EDGE_WIDTH = 0.12  # of a strike's sector, over which a hit goes from likely to unlikely
THIN_RANGE = 5  # within which a thinly recorded moment may hide a strike


class Hero(NamedTuple):
    """Arrays are by action, unless they say otherwise."""

    anim_id: Any
    length_s: Any
    roll_s: Any
    attack_s: Any
    iframes_s: Any  # [member, action]
    effect_s: Any
    stamina_cost: Any
    rest_s: Any
    damage: Any
    stance_damage: Any
    travelled: Any  # [action, tick]
    roll_scale: Any  # [forward, sideways or back]
    roll_scatter: Any  # likewise, in radians
    lag_s: Any  # [member]: from a read until the game acts on that step's keys
    jitter_s: Any
    buffer_s: Any
    run_speed: Any
    stamina_per_s: Any
    reach: Any
    hp: Any
    stamina: Any
    flasks: Any
    flask_hp: Any


class Boss(NamedTuple):
    anim_ids: Any  # [move]
    motion: Any  # [member, move, tick, (forward, left, most radians turned)] over the next step
    hidden_strike_prob: Any  # [move, tick]: at each step
    plays: Any  # [move]: how often it was recorded
    hp: Any
    contact: Any  # the least distance between the two
    stance: Any  # infinite if it was never seen to break
    stance_wait_s: Any
    stance_per_s: Any
    broken_move: Any
    critical_hold_s: Any  # from a critical's start until the boss moves again
    flinch_prob: Any
    flinch_s: Any
    flinch_anim_id: Any
    phase2_hp_frac: Any  # 0 if no move is kept for low HP


class Strikes(NamedTuple):
    """In order of move and time. After each move's strikes is one that never starts."""

    first: Any  # [move]
    start_s: Any  # [strike]
    s_per_m: Any  # a missile's flight
    damage: Any
    stagger: Any  # the hero's action
    hits: Any  # in the recordings
    press_s: Any  # the best moment to release dodge
    end_s: Any  # [member, strike], as are the rest
    range: Any
    half_arc: Any
    centre: Any
    chance: Any


class Choices(NamedTuple):
    """Log-odds of each next move at the decision points in a move. Going on is move 0."""

    upcoming: Any  # [move]: its first decision
    time_s: Any  # [decision], in order of move and time
    base: Any  # [member, decision, move]
    distance: Any  # [member, move, bin, move]
    bearing: Any  # [member, move, bin, move]
    cooldown: Any  # [member, knot, move]: added once that long has passed
    context: Any  # [member, phase 2 + 2 x drinking, move]


class Starts(NamedTuple):
    """Recorded moments. The first `opening_count` each began a fight."""

    hero: Any  # [start, (x, y)]
    boss: Any
    heading: Any
    move: Any
    boss_hp_frac: Any
    opening_count: Any


class SpatialParams(NamedTuple):
    step_s: Any
    hero: Hero
    boss: Boss
    strikes: Strikes
    choices: Choices
    starts: Starts
    arena: DistanceField

    @property
    def hero_hp(self) -> Any:
        return self.hero.hp

    @property
    def boss_hp(self) -> Any:
        return self.boss.hp


def reach_margin(offset: Any, range: Any, half_arc: Any, centre: Any, xp: Any = np) -> Any:
    """How far inside a strike's sector the hero is. `offset` is in the boss's frame."""
    distance = xp.abs(offset)
    off_centre = xp.abs((xp.angle(offset) - centre + np.pi) % (2 * np.pi) - np.pi)
    return xp.minimum(range - distance, (half_arc - off_centre) * xp.clip(distance, 1.5, 4))


def bins(offset: Any, xp: Any = np) -> tuple[Any, Any]:
    """The hero's bins of distance and bearing. Those of bearings to the left come second."""
    bearing = xp.angle(offset)
    turned = (xp.abs(bearing)[..., None] > BEARING_KNOTS).sum(axis=-1)
    distance = (xp.abs(offset)[..., None] > DISTANCE_KNOTS).sum(axis=-1)
    return distance, turned + (bearing > 0) * (len(BEARING_KNOTS) + 1)
