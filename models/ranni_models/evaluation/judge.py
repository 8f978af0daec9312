"""Judging dodge policies by their play in a twin, and by recordings that the twin never saw."""

from collections.abc import Sequence
from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np
import polars as pl

from ranni_datasets.splits import fold_of
from ranni_models.evaluation.doubly_robust import Visits, estimate_hits
from ranni_models.evaluation.hit_terms import HitTerms
from ranni_models.evaluation.holdout import Holdout
from ranni_models.evaluation.off_policy import (
    DodgeRates,
    counted_rates,
    estimate_rates,
    importance_weights,
)
from ranni_models.evaluation.own_play import episode_counts
from ranni_models.evaluation.situations import situations
from ranni_models.evaluation.twin_rows import (
    BATCH_EPISODES,
    hit_forecast,
    played_rows,
    recorded_rows,
)
from ranni_models.policies.policy import Policy
from ranni_models.twin.sim.params import twin_params
from ranni_models.twin.tables import Twin

TWIN_EPISODES = 512
BASELINE_EPISODES = 128  # They are hit often, so fewer give as narrow an interval.


class Estimate(NamedTuple):
    real: DodgeRates  # The hits are doubly robust. The presses and coverage are `model_free`'s.
    model_free: DodgeRates  # by importance sampling
    terms: HitTerms  # `a.terms.less(b.terms)` is a paired difference


class Judge:
    """It takes one twin, or one for each fold, which then judges only that fold's episodes.

    Policies are given likewise: one for each twin.
    """

    def __init__(self, twins: Sequence[Twin], holdout: Holdout | None, seed: int = 0) -> None:
        self.twins, self.seed = twins, seed
        self.params = [twin_params(twin) for twin in twins]
        self.holdout, self._forecasting = holdout, Lock()

    def play(self, policies: Sequence[Policy], episodes: int = TWIN_EPISODES) -> list[pl.DataFrame]:
        """Each policy's `twin_rows` in its twin. No two episodes have the same id."""
        batches = -(-episodes // (BATCH_EPISODES * len(policies)))
        return [
            played_rows(params, policy, batches, len(policies) * self.seed + index).with_columns(
                pl.col("episode_id") + index * batches * BATCH_EPISODES
            )
            for index, (params, policy) in enumerate(zip(self.params, policies, strict=True))
        ]

    def trial(
        self, policies: Sequence[Policy], episodes: int
    ) -> tuple[list[pl.DataFrame], Estimate | None]:
        """Their play, and their estimate if there are recordings. Threads may share a judge."""
        plays = self.play(policies, episodes)
        return plays, self.estimate(policies, plays) if self.holdout else None

    def twin_rates(self, plays: Sequence[pl.DataFrame]) -> DodgeRates:
        return rates_of(pl.concat(map(episode_counts, plays)), self.seed)

    def estimate(
        self, policies: Sequence[Policy], plays: Sequence[pl.DataFrame] | None = None
    ) -> Estimate:
        """What the policies would score in the recorded game. `plays` saves playing them again."""
        plays, holdout = plays or self.play(policies), self.holdout
        assert holdout, "Without recordings, a judge can only play the twin."
        p_dodge = np.empty(len(holdout.steps))
        for index, rows in self._rows_by_twin(holdout).items():
            p_dodge[rows] = policies[index].dodge_probs(holdout.steps[rows])
        model_free = estimate_rates(holdout.logged, p_dodge, self.seed)
        recorded = self.recorded.with_columns(weight=importance_weights(holdout.logged, p_dodge))
        played = self.situations(plays)
        terms = estimate_hits(recorded.filter(holdout.logged.scored), Visits.of(played))
        real = {"hits_per_1000": terms.rate, "hits_interval": terms.interval}
        return Estimate(model_free.model_copy(update=real), model_free, terms)

    def situations(self, plays: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(map(_situations, self.twins, plays, strict=True))

    @property
    def recorded(self) -> pl.DataFrame:
        with self._forecasting:
            return self._recorded

    @cached_property
    def _recorded(self) -> pl.DataFrame:
        """The situation of each row of the holdout, with its twin's `forecast` of a hit."""
        assert self.holdout
        parts = []
        for index, row in self._rows_by_twin(self.holdout).items():
            twin, params = self.twins[index], self.params[index]
            rows = recorded_rows(twin, params, self.holdout.labelled[row])
            forecast = hit_forecast(twin, params, rows)
            parts.append(_situations(twin, rows).with_columns(forecast=forecast, row=row))
        return pl.concat(parts).sort("row")

    def _rows_by_twin(self, holdout: Holdout) -> dict[int, np.ndarray]:
        folds = {id: fold_of(id) % len(self.twins) for id in holdout.selection.ids}
        twin = holdout.steps["episode_id"].replace_strict(folds).to_numpy()
        return {index: np.flatnonzero(twin == index) for index in sorted({*folds.values()})}


def _situations(twin: Twin, rows: pl.DataFrame) -> pl.DataFrame:
    return situations(twin, rows).with_columns(rows["episode_id"])


def rates_of(counts: pl.DataFrame, seed: int) -> DodgeRates:
    """From `episode_counts`."""
    hits, presses, steps = (counts[x].to_numpy() for x in ("hits", "presses", "steps"))
    return counted_rates(hits, presses, steps, seed)
