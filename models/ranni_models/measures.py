"""A learned result with its interval and its baseline."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from ranni_datasets.console import counted, tracked, with_interval
from ranni_datasets.files import Document
from ranni_datasets.selection import Selection

RESAMPLES = 200
MEASURE_HEADER = ("measure", "model (95%)", "beside", "which is")


class Measure(Document):
    name: str
    value: float
    interval: tuple[float, float]
    baseline: float
    baseline_name: str


class Report(Document):
    dataset: str
    episodes: int
    simulated: bool
    measures: tuple[Measure, ...]

    @classmethod
    def of(cls, unseen: Selection, measures: Sequence[Measure]) -> Self:
        return cls(
            dataset=unseen.revision.reference,
            episodes=len(unseen.episodes),
            simulated=unseen.simulated,
            measures=tuple(measures),
        )

    @property
    def basis(self) -> str:
        kind = "SIMULATED" if self.simulated else "real"
        return f"On {counted(self.episodes, f'unseen {kind} episode')}"

    def rows(self) -> list[tuple[str, ...]]:
        """Under `MEASURE_HEADER`."""
        return [
            (x.name, with_interval(x.value, x.interval, 3), f"{x.baseline:.3f}", x.baseline_name)
            for x in self.measures
        ]


def weighted_mean(values: np.ndarray, among: np.ndarray | int = 1) -> Callable[[np.ndarray], float]:
    counted_rows = np.broadcast_to(among, len(values)).astype(float)
    both = np.stack([counted_rows * values, counted_rows])

    def mean(weight: np.ndarray) -> float:
        total, rows = both @ weight
        return float(total / max(rows, 1e-9))

    return mean


def measure_all(listed: Sequence[tuple], episode: np.ndarray, seed: int) -> list[Measure]:
    """Each of `listed` is a name, a statistic, a baseline and its name.

    A statistic takes a weight for each row, through which episodes are resampled.
    """
    count = int(episode.max()) + 1
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights = (x[episode] for x in tracked([np.ones(count), *(1.0 * draws)], "Resampling"))
    found = [[statistic(weight) for _, statistic, *_ in listed] for weight in weights]
    return [
        Measure(
            name=name,
            value=values[0],
            interval=np.quantile(values[1:], [0.025, 0.975]).tolist(),
            baseline=baseline,
            baseline_name=baseline_name,
        )
        for (name, _, baseline, baseline_name), values in zip(
            listed, np.transpose(found), strict=True
        )
    ]


def share_interval(successes: np.ndarray) -> tuple[float, float]:
    """Wilson's, at 95%, for the share of booleans that are true."""
    from scipy.stats import binomtest

    low, high = binomtest(int(successes.sum()), successes.size).proportion_ci(method="wilson")
    return float(low), float(high)
