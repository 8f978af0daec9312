"""Evaluating policies in a twin: on-policy, and by the off-policy estimate."""

from functools import cached_property

import polars as pl

from ranni_features.runs import label_fight
from ranni_models.evaluation.off_policy import (
    DodgeRates,
    estimate_rates,
    label_strata,
    logged_rows,
    observed_rates,
)
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.policies.policy import Policy
from ranni_models.twin.record import trajectory_rows
from ranni_models.twin.sim.dodge import Trajectory, simulate
from ranni_models.twin.sim.params import twin_params
from ranni_models.twin.tables import Twin

EPISODES = 1024


class TwinEvaluator:
    def __init__(self, twin: Twin, recorded_dodge_prob: float, seed: int) -> None:
        self.twin, self.seed = twin, seed
        self._dodge_prob, self.dynamics = recorded_dodge_prob, twin_params(twin)

    def play(self, policy: Policy) -> Trajectory:
        return simulate(self.dynamics, policy, EPISODES, self.seed)

    def score(self, policy: Policy) -> DodgeRates:
        trajectory = self.play(policy)
        return observed_rates(trajectory.damage_taken > 0, trajectory.dodge, self.seed)

    @cached_property
    def random_play(self) -> pl.DataFrame:
        steps = trajectory_rows(self.play(scripted(self._dodge_prob)))
        return label_strata(label_fight(steps, self.twin.card.hero))

    def estimate(self, policy: Policy) -> DodgeRates:
        """The off-policy estimate, made on the twin's random play.

        Truncated importance weights overstate a good policy's hits. The estimate on recordings has
        the same bias, so this is the twin's figure to compare it with.
        """
        logged = logged_rows(self.random_play, self.twin.step_hz)
        return estimate_rates(logged, policy.dodge_probs(self.random_play), self.seed)
