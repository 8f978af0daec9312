"""Elden Ring's damage formula."""

import math


def damage(attack: float, defence: float, factor: float = 1) -> int:
    """`factor` is the share that armour, or a boss's resistance, lets through."""
    return math.floor(attack * _share_kept(attack / defence) * factor)


def _share_kept(ratio: float) -> float:
    if ratio <= 0.12:
        return 0.1
    if ratio <= 1:
        return 0.1 + 0.3 * ((ratio - 0.12) / 0.88) ** 2
    if ratio <= 2.5:
        return 0.7 - 0.3 * ((2.5 - ratio) / 1.5) ** 2
    return 0.9 - 0.2 * ((8 - min(ratio, 8)) / 5.5) ** 2
