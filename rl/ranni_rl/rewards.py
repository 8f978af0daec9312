"""The reward of a step against the boss: the same in the twin and in the game."""

from typing import Annotated, Any, NamedTuple

from pydantic import Field, NonNegativeFloat

from ranni_datasets.util.files import Document

FINAL_DODGE_PENALTY = -0.05


class Events(NamedTuple):
    """Plain numbers, or arrays."""

    hit: Any
    dodge: Any
    attack: Any = 0
    hero_hp_lost_frac: Any = 0
    boss_hp_lost_frac: Any = 0
    distance: Any = 0
    arena_distance: Any = -99
    out_of_bounds: Any = 0
    won: Any = 0
    died: Any = 0


class RewardTerms(Document):
    hit_penalty: float = Field(default=-2.0, le=0, description="Reward for a step with a hit")
    dodge_penalty: float = Field(
        default=-0.5, le=0, description="Reward for a step with the dodge key down"
    )
    final_dodge_penalty: Annotated[float, Field(le=0)] | None = Field(
        default=FINAL_DODGE_PENALTY,
        description="What dodge_penalty is annealed to by mid-training; null keeps it constant",
    )
    attack_penalty: float = Field(
        default=0, le=0, description="Reward for a step with the attack key down"
    )
    damage_penalty: float = Field(
        default=0, le=0, description="Reward for all of the hero's HP, paid as it is lost"
    )
    damage_reward: NonNegativeFloat = Field(
        default=0, description="Reward for all of the boss's HP, paid as it is lost"
    )
    final_damage_reward: NonNegativeFloat | None = Field(
        default=None,
        description="What damage_reward is annealed to by mid-training; null keeps it constant",
    )
    engage_reward: NonNegativeFloat = Field(
        default=0, description="Reward for a step near the boss"
    )
    engage_distance: NonNegativeFloat = Field(
        default=8, description="The distance that counts as near"
    )
    disengage_penalty: float = Field(default=0, le=0, description="Reward for any other step")
    danger_zone_penalty: float = Field(
        default=0, le=0, description="Reward for a step near the arena's edge"
    )
    oob_penalty: float = Field(default=0, le=0, description="Reward for leaving the arena")
    soft_margin: NonNegativeFloat = Field(default=5, description="Width of the zone near the edge")
    hard_margin: float = Field(
        default=0.5, description="How far outside the hero is teleported back"
    )
    win_reward: NonNegativeFloat = Field(default=0, description="Reward for a win")
    death_penalty: float = Field(default=0, le=0, description="Reward for a death")

    def reward(self, events: Events, progress: Any = 0) -> Any:
        """`progress` is the share of training done.

        A high dodge penalty first teaches one press for each roll, and a low one then lets the
        policy roll for unlikely strikes too. A high damage reward first teaches it to attack.
        """
        terms = [
            (self.hit_penalty, events.hit),
            (self.attack_penalty, events.attack),
            (self.damage_penalty, events.hero_hp_lost_frac),
            (self.engage_reward, events.distance <= self.engage_distance),
            (self.disengage_penalty, events.distance > self.engage_distance),
            (
                self.danger_zone_penalty,
                events.arena_distance >= self.hard_margin - self.soft_margin,
            ),
            (self.oob_penalty, events.out_of_bounds),
            (self.win_reward, events.won),
            (self.death_penalty, events.died),
        ]
        if _is_on(self.damage_reward):
            weight = _annealed(self.damage_reward, self.final_damage_reward, progress)
            terms.append((1, weight * events.boss_hp_lost_frac))
        final = self.final_dodge_penalty
        if final is not None:  # the milder of the two, also in JAX
            final = final + (self.dodge_penalty - final) * (self.dodge_penalty > final)
        pressing = _annealed(self.dodge_penalty, final, progress) * events.dodge
        return sum((weight * amount for weight, amount in terms if _is_on(weight)), pressing)


def _is_on(weight: Any) -> bool:
    """In a sweep a weight may be traced, and then its term is always computed."""
    return not isinstance(weight, int | float) or weight != 0


def _annealed(first: float, final: float | None, progress: Any) -> Any:
    share = (1 + 2 * progress - abs(1 - 2 * progress)) / 2  # min(2 progress, 1), also in JAX
    return first if final is None else first + (final - first) * share
