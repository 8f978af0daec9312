"""The hero's numbers. Frames are the game's, at 30 a second, and are published unless marked."""

from typing import NamedTuple

HERO_RADIUS = 0.4
RUN_SPEED, SPRINT_SPEED = 4.01, 6.04
STAMINA_PER_S, MIN_STAMINA = 45, -50
ROLL_STAMINA, BACKSTEP_STAMINA = 12, 8
SPRINT_STAMINA_PER_S = 10  # invented
FLASK_HEALS_FRAME, FLASK_FRAMES = 31, 54
CRITICAL_RANGE = 2.7


class Roll(NamedTuple):
    anim_id: int  # forward; back, left and right follow it
    iframes: int
    next_roll_frame: int
    attack_frame: int
    distance: float
    back_distance: float


LIGHT_ROLL = Roll(27100, 13, 21, 18, 4.34, 4.34)
MEDIUM_ROLL = Roll(27110, 13, 21, 20, 3.65, 3.17)
HEAVY_ROLL = Roll(27120, 12, 28, 23, 3.31, 3.31)


class Stagger(NamedTuple):
    """Only `roll_frames` is published, and not for a knockdown. The rest is from the recordings."""

    anim_id: int
    roll_frames: tuple[int, ...]  # for the first, second and third stagger in a row
    frames: int
    push: float


STAGGERS = {
    "small": Stagger(5100, (10, 7, 4), 13, 0.7),
    "middle": Stagger(5200, (25, 10, 5), 28, 0.95),
    "large": Stagger(5300, (35, 15, 5), 36, 0.85),
    "knockdown": Stagger(5400, (26, 26, 26), 87, 2.1),
}


class Blow(NamedTuple):
    motion_value: float  # times the attack rating; worked back from the published damage to Margit
    stance: float
    stamina: int


class Weapon(NamedTuple):
    attack_rating: float
    reach: float  # from the hero's centre to the target's body; invented
    light_frames: tuple[int, int, int, int]  # first hit, next attack, roll, walk
    light: Blow
    heavy: Blow
    charged: Blow
    critical: Blow


CLUB = Weapon(
    attack_rating=114,
    reach=1.6,
    light_frames=(14, 19, 26, 33),
    light=Blow(1, 6.5, 11),
    heavy=Blow(1.25, 13, 19),
    charged=Blow(1.6, 36.4, 28),
    critical=Blow(3.84, 0, 0),
)
LONGSWORD = Weapon(
    attack_rating=126,
    reach=2.0,
    light_frames=(13, 17, 24, 29),
    light=Blow(1, 5, 12),
    heavy=Blow(1.25, 10, 20),
    charged=Blow(1.6, 30, 30),
    critical=Blow(4.07, 0, 0),
)


class Character(NamedTuple):
    hp: int
    stamina: int
    defence: dict[str, float]
    armour_factor: dict[str, float]
    load: float  # as a share of the most that the hero can carry
    weapon: Weapon
    flasks: int = 3
    flask_hp: int = 250
    damage_dealt_factor: float = 1

    @property
    def roll(self) -> Roll:
        return LIGHT_ROLL if self.load <= 0.3 else MEDIUM_ROLL if self.load <= 0.7 else HEAVY_ROLL


_NO_ARMOUR = {"physical": 1.0, "holy": 1.0}
CHARACTERS = {
    # The recordings hold no attack, so this weapon is invented. The defences are fitted to them.
    "recorded": Character(
        hp=2100,
        stamina=170,
        defence={"physical": 178, "holy": 158},
        armour_factor=_NO_ARMOUR,
        load=0.2,
        weapon=LONGSWORD._replace(attack_rating=360),
    ),
    "level1": Character(
        hp=414,
        stamina=96,
        defence={"physical": 75, "holy": 91},
        armour_factor=_NO_ARMOUR,
        load=0.1,
        weapon=CLUB,
    ),
    # With all its gear the load is 78%. This one carries only the longsword and the armour.
    "vagabond": Character(
        hp=522,
        stamina=97,
        defence={"physical": 79, "holy": 89},
        armour_factor={"physical": 0.782, "holy": 0.829},
        load=0.6,
        weapon=LONGSWORD,
    ),
}
