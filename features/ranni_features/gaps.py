"""Missed steps, and the rows that they make unusable. Rows are sorted by episode and step.

Whether a step is missed does not depend on the fight. So selecting rows by where the gaps fall, and
never by whether a hit came, adds no bias.
"""

from collections.abc import Sequence
from typing import Self, SupportsInt

import polars as pl

from ranni_datasets.util.files import Document

MAX_BRIDGED_STEPS = 8  # a longer gap could hide a whole move
OBSERVED = ("boss_anim_id", "hero_anim_id", "dist_to_boss")


class Gaps(Document):
    """How much of some recordings was missed, and how much was still used."""

    steps: int
    missed_steps: int
    used_steps: int

    @classmethod
    def of(cls, steps: int, read_steps: SupportsInt, used_steps: SupportsInt) -> Self | None:
        """None if nothing was missed."""
        if read_steps == steps:
            return None
        return cls(steps=steps, missed_steps=steps - int(read_steps), used_steps=int(used_steps))

    @property
    def warning(self) -> str:
        missed, used = (100 * x / self.steps for x in (self.missed_steps, self.used_steps))
        return (
            f"{self.missed_steps:,} of {self.steps:,} steps ({missed:.3g}%) were missed or lack a "
            f"value. They and the steps that depend on them are left out, so {used:.3g}% are used."
        )


def is_missed(steps: pl.DataFrame, needed: Sequence[str]) -> pl.Expr:
    """Flagged as missed, or lacking a `needed` value.

    Damage is the fall in HP by the next row, so null damage means that the next row was not read.
    """
    lacking = [
        pl.col(name).is_null().shift(fill_value=False) & (pl.col("step") > 0)
        if name == "damage_taken"
        else pl.col(name).is_null()
        for name in needed
    ]
    return pl.any_horizontal(pl.col("missed") if "missed" in steps else pl.lit(False), *lacking)


def is_untimed(steps: pl.DataFrame) -> pl.Expr:
    """Rows whose `move_step` is unknown: the move began unseen, or has had a long gap."""
    missed = pl.col("missed")
    hidden = missed | pl.col("flinching") if "flinching" in steps else missed
    began_unseen = missed | (hidden.shift(fill_value=False) & (pl.col("step") > 0))
    long_gap = missed.cast(pl.Int32).rolling_sum(MAX_BRIDGED_STEPS + 1) > MAX_BRIDGED_STEPS
    return (
        pl.when(pl.col("move_step") == 0)
        .then(began_unseen)
        .when(long_gap)
        .then(True)
        .forward_fill()
    )


def any_within(column: str | pl.Expr, before: int, after: int = 0) -> pl.Expr:
    """Whether a column is true on any of the rows t - before to t + after of the episode."""
    marks = pl.when(column).then(True)
    marks = marks.forward_fill(before) if before else marks
    marks = marks.backward_fill(after) if after else marks
    return marks.is_not_null().over("episode_id")


def bridge_gaps(steps: pl.DataFrame) -> pl.DataFrame:
    """Repeat the last observation through missed steps, as live play does for a policy."""
    return steps.with_columns(pl.col(OBSERVED).forward_fill().over("episode_id"))
