"""A hit rate with each episode's part in its error, so that two rates can be compared in pairs."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import ndtri, stdtrit

from ranni_datasets.util.files import Document
from ranni_models.evaluation.intervals import TAILS, Interval


class Difference(Document):
    """One policy's hits less another's, per 1,000 steps."""

    hits_per_1000: float
    hits_interval: Interval | None  # unknown from a single episode

    @property
    def clear(self) -> bool:
        """Whether the 95% interval leaves out 0."""
        return self.hits_interval is not None and bool(np.prod(self.hits_interval) > 0)


class HitTerms(NamedTuple):
    """All per 1,000 steps."""

    rate: float
    episodes: pl.DataFrame  # `episode_id`, and its `deviation`: these sum to 0
    other_variance: float  # from all but the draw of episodes, and so not reduced by pairing

    @classmethod
    def counted(cls, episodes: pl.DataFrame) -> Self:
        """From each `episode_id`'s `hits` and `steps`."""
        hits, steps = episodes["hits"].sum(), episodes["steps"].sum()
        rate = 1000 * float(hits) / float(steps)
        deviation = (1000 * pl.col("hits") - rate * pl.col("steps")) / steps
        # One more hit is always possible, even if none was seen.
        return cls(
            rate, episodes.select("episode_id", deviation=deviation), (1000 / float(steps)) ** 2
        )

    @property
    def interval(self) -> Interval | None:
        if (margin := self._margin()) is None:
            return None
        return max(self.rate - margin, 0), self.rate + margin

    def less(self, other: Self) -> Difference:
        """Luck that the two share, in the episodes that they share, cancels."""
        both = pl.concat([self.episodes, other.episodes.with_columns(-pl.col("deviation"))])
        paired = both.group_by("episode_id", maintain_order=True).agg(pl.sum("deviation"))
        rate, fewest = self.rate - other.rate, min(len(self.episodes), len(other.episodes))
        margin = HitTerms(rate, paired, self.other_variance + other.other_variance)._margin(fewest)
        interval = None if margin is None else (rate - margin, rate + margin)
        return Difference(hits_per_1000=rate, hits_interval=interval)

    def _margin(self, count: int | None = None) -> float | None:
        if (count := count or len(self.episodes)) < 2:
            return None
        between = (self.episodes["deviation"] ** 2).sum() * count / (count - 1)
        t, z = stdtrit(count - 1, TAILS[1]), ndtri(TAILS[1])
        return float(np.sqrt(t**2 * between + z**2 * self.other_variance))
