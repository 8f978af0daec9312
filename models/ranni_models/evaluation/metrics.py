"""A model's metrics, each with its 95% interval and a baseline."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from ranni_datasets.selection import Selection
from ranni_datasets.ui.console import counted, tracked, with_interval
from ranni_datasets.util.files import Document
from ranni_features.gaps import Gaps
from ranni_models.evaluation.intervals import (
    Interval,
    bootstrap_weights,
    proportion_interval,
    resampled_interval,
)
from ranni_models.evaluation.unknown_moves import UnknownMoves

RESAMPLES = 200  # fewer than for a rate, as each takes a pass over all rows
METRIC_HEADER = ("metric", "model (95%)", "baseline value", "baseline")


class Metric(Document):
    name: str
    value: float | None  # None for a mean over no rows
    interval: Interval | None  # None where the episodes are too few, or too alike
    baseline: float | None
    baseline_name: str

    def row(self, digits: int) -> tuple[str, ...]:
        """Under `METRIC_HEADER`."""
        value = with_interval(self.value, self.interval, digits)
        return self.name, value, with_interval(self.baseline, None, digits), self.baseline_name


class Caveats(Document):
    """The steps missing from the recordings behind a result, and the moves new to the model."""

    gaps: Gaps | None = None
    unknown_moves: UnknownMoves | None = None

    @property
    def warnings(self) -> list[str]:
        return [x.warning for x in (self.gaps, self.unknown_moves) if x]


class Report(Caveats):
    dataset: str
    episodes: int
    simulated: bool
    measures: tuple[Metric, ...]

    @classmethod
    def of(
        cls,
        unseen: Selection,
        measures: Sequence[Metric],
        gaps: Gaps | None = None,
        unknown_moves: UnknownMoves | None = None,
    ) -> Self:
        return cls(
            dataset=unseen.revision.reference,
            episodes=len(unseen.episodes),
            simulated=unseen.simulated,
            measures=tuple(measures),
            gaps=gaps,
            unknown_moves=unknown_moves,
        )

    @property
    def basis(self) -> str:
        return f"On {describe_unseen(self.episodes, self.simulated)}"

    def rows(self) -> list[tuple[str, ...]]:
        return [metric.row(3) for metric in self.measures]


def describe_unseen(episodes: int, simulated: bool) -> str:
    return counted(episodes, f"unseen {'SIMULATED' if simulated else 'real'} episode")


class Ratio:
    """The sum of `part` divided by that of `whole`, as a function of each row's weight."""

    def __init__(self, part: np.ndarray, whole: np.ndarray) -> None:
        self.is_proportion = part.dtype == bool
        self._both = np.stack([part, whole]).astype(float)
        self.totals = self._both.sum(axis=1)

    def __call__(self, weight: np.ndarray | None = None) -> float:
        part, whole = self.totals if weight is None else self._both @ weight
        return float(part / whole) if whole else np.nan


def weighted_mean(values: Any, among: np.ndarray | bool = True) -> Ratio:
    counted_rows = np.broadcast_to(among, len(values))
    return Ratio(counted_rows * values, counted_rows)


def bootstrap_metrics(listed: Sequence[tuple], episode_ids: Any, seed: int) -> list[Metric]:
    """Each of `listed` is (name, statistic, baseline value, baseline name).

    A statistic is a function of each row's weight, which is how the bootstrap resamples episodes.
    """
    episode = pl.Series(episode_ids).rle_id().to_numpy()
    count = int(episode.max(initial=0)) + 1
    resamples = tracked(list(bootstrap_weights(count, seed, RESAMPLES)), "Resampling")
    weights = (by_episode[episode] for by_episode in resamples)
    found = [[statistic(weight) for _, statistic, *_ in listed] for weight in weights]
    return [
        Metric(
            name=name,
            value=values[0] if np.isfinite(values[0]) else None,
            interval=_interval(statistic, values[1:], count) if np.isfinite(values[0]) else None,
            baseline=baseline if np.isfinite(baseline) else None,
            baseline_name=baseline_name,
        )
        for (name, statistic, baseline, baseline_name), values in zip(
            listed, np.array(found, float).T, strict=True
        )
    ]


def _interval(statistic: object, resampled: np.ndarray, episodes: int) -> Interval | None:
    if isinstance(statistic, Ratio) and statistic.is_proportion:
        part, whole = statistic.totals
        return proportion_interval(resampled, part, whole, episodes)
    return resampled_interval(resampled, episodes)
