"""A policy's hit rate in the twin, corrected by the twin's errors on recordings of other play.

The recorded rows are weighted so that their situations match those that the policy gets into. The
weights are the ridge solution of Hirshberg and Wager's augmented minimax linear estimator.
docs/verdict.md has the method.
"""

from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.linalg import splu

from ranni_models.evaluation.hit_terms import HitTerms
from ranni_models.evaluation.situations import SITUATION, effects

# The variance of a row's outcome is at least this, even where the twin is sure that none hits.
LEAST_VARIANCE, STRIKE_VARIANCE, DANGER_VARIANCE = 5e-4, 3e-3, 0.03
# The twin alone says how often each situation arises. In the stand-in, its error in that has
# about this variance for each hit per 1,000 steps.
DYNAMICS_VARIANCE = 0.015
# With fewer rows than this in known moves, the unknown ones have taken the place of some of the
# twin's, whose hits would otherwise count twice.
DISPLACING_SHARE = 0.9


class Visits(NamedTuple):
    """A policy's play in the twin."""

    situations: pl.DataFrame  # with how often each was `played`, and its `hits`
    hits_per_1000: np.ndarray  # by episode

    @classmethod
    def of(cls, played: pl.DataFrame) -> Self:
        """From an `episode_id` and `situations` for each row."""
        by_episode = played.group_by("episode_id", maintain_order=True).agg(pl.mean("hit"))
        return cls(_counted(played, "played", "hit"), 1000 * by_episode["hit"].to_numpy())

    def within(self, boss_anim_ids: pl.Series) -> Visits:
        """As if the boss had only those moves."""
        kept = self.situations.filter(pl.col("boss_anim_id").is_in(boss_anim_ids.implode()))
        rate = pl.sum("hits") / pl.sum("played")
        was, now = (x.select(rate).item() for x in (self.situations, kept))
        return Visits(kept, self.hits_per_1000 * (now / was if was else 0))


def estimate_hits(recorded: pl.DataFrame, visits: Visits) -> HitTerms:
    """`recorded` holds an `episode_id`, `situations` and the twin's `forecast` for each row.

    Its importance `weight` is used only in moves that the twin lacks, where it is all there is.
    """
    known = pl.col("move_step").is_not_null()
    known_share = recorded.select(known.mean()).item()
    if 0 < known_share < DISPLACING_SHARE:
        visits = visits.within(recorded.filter(known)["boss_anim_id"])
    table = _by_situation(recorded.filter(known), visits)
    weights, unmatched_variance = _balancing_weights(table)
    weight = pl.when(known).then(known_share * pl.col("balancing"))
    weight = 1000 * weight.otherwise(pl.col("weight") / pl.len())
    episodes = (
        recorded.join(
            table.select(*SITUATION, balancing=weights),
            on=SITUATION,
            how="left",
            nulls_equal=True,
            maintain_order="left",
        )
        .with_columns(weight=weight)
        .group_by("episode_id", maintain_order=True)
        .agg(
            correction=pl.col("weight").dot(pl.col("hit") - pl.col("forecast")),
            expected=(pl.col("weight") ** 2).dot(pl.col("forecast") * (1 - pl.col("forecast"))),
            share=pl.len() / len(recorded),
        )
        .with_columns(deviation=pl.col("correction") - pl.sum("correction") * pl.col("share"))
    )
    in_twin = known_share * visits.hits_per_1000
    rate = max(float(in_twin.mean() + episodes["correction"].sum()), 0)
    # Where hits are few, the episodes can agree by luck more closely than the twin expects them to.
    too_alike = max(float((episodes["expected"] - episodes["deviation"] ** 2).sum()), 0)
    other_variance = (
        too_alike + unmatched_variance + in_twin.var() / len(in_twin) + DYNAMICS_VARIANCE * rate
    )
    return HitTerms(rate, episodes.select("episode_id", "deviation"), float(other_variance))


def _counted(rows: pl.DataFrame, name: str, hits: str) -> pl.DataFrame:
    return rows.group_by(SITUATION).agg(
        pl.len().alias(name), pl.max("danger"), hits=pl.sum(hits).cast(float)
    )


def _by_situation(recorded: pl.DataFrame, visits: Visits) -> pl.DataFrame:
    """Each situation's `recorded` and `played` rows, and the `noise` of one row's outcome."""
    counts = [_counted(recorded, "recorded", "forecast"), visits.situations]
    hit_prob = pl.col("hits") / (pl.col("recorded") + pl.col("played"))
    threat = (STRIKE_VARIANCE + DANGER_VARIANCE * pl.col("danger")).fill_null(0) * ~pl.col("landed")
    return (
        pl.concat(counts, how="diagonal")
        .group_by(SITUATION)
        .agg(pl.sum("recorded", "played", "hits"), pl.max("danger"))
        .sort(SITUATION)
        .with_columns(noise=(hit_prob * (1 - hit_prob) + threat + LEAST_VARIANCE).sqrt())
    )


def _balancing_weights(table: pl.DataFrame) -> tuple[np.ndarray, float]:
    """The weight of one recorded row in each situation, and the variance that is left unmatched.

    They minimise the sum of that variance and the sampling variance. So a situation that is seldom
    recorded borrows from those like it, and beyond that it widens the interval.
    """
    recorded, played, noise = (table[x].to_numpy() for x in ("recorded", "played", "noise"))
    shared = effects(table)
    wanted = shared.T @ (noise * played / played.sum())
    gram = shared.T @ sparse.diags_array(recorded.astype(float)) @ shared
    gram = sparse.csr_array(gram + sparse.eye_array(len(wanted)))
    # Effects that touch few others go first, which keeps the factors sparse.
    order = np.argsort(np.diff(gram.indptr), kind="stable")
    factors = splu(gram[order][:, order].tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)
    unmatched = factors.solve(wanted[order])[order.argsort()]
    return shared @ unmatched / noise, float(np.square(1000 * unmatched).sum())
