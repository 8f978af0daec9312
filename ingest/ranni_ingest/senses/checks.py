"""Every check, for `ingest doctor` and for each episode as it is stored."""

import numpy as np

from ranni_ingest.senses import animations, headings, target
from ranni_ingest.senses.evidence import Reads, Sensed

# The Siphon attribute that each check is of.
CHECKED_ATTRIBUTES = {
    "hero's animation slot": "HeroAnimRing",
    "boss's animation slot": "NpcAnimRing",
    "hero's animation time": "HeroAnimRing",
    "boss's animation time": "NpcAnimRing",
    "hero's facing": "HeroAngle",
    "boss's facing": "NpcRotation",
    "stance": "NpcStances",
    "lock-on flag": "HeroLockOnByte",
    "which boss": "NpcParamId",
    "flasks": "HeroAnimId",
}


def check_senses(read: Reads, time_s: np.ndarray) -> dict[str, Sensed]:
    """`time_s` is in game seconds."""
    return {
        "hero's animation slot": animations.current_animation(read, time_s, "hero"),
        "boss's animation slot": animations.current_animation(read, time_s, "boss"),
        "hero's animation time": animations.animation_time(read, time_s, "hero"),
        "boss's animation time": animations.animation_time(read, time_s, "boss"),
        "hero's facing": headings.hero_heading(read),
        "boss's facing": headings.boss_heading(read),
        "stance": target.stance(read),
        "lock-on flag": target.lock_on(read),
        "which boss": target.which_boss(read),
        "flasks": animations.flasks(read, time_s),
    }
