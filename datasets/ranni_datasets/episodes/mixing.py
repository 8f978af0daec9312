"""Differences between episodes that a fit would average over."""

import polars as pl

from ranni_datasets.schema import SIMULATED

# From a dodge's release step until its roll is read, in the public recordings: the shipped twin's
# `roll_shows_steps` at 9 steps a second. Live play moves its releases to match.
USUAL_ROLL_DELAY_S = 0.15
ROLL_DELAY_TOLERANCE_S = 0.03
_COMPARED = ("game_version", "character", "weapon", "npc_param_id")


def describe_mixing(episodes: pl.DataFrame) -> str | None:
    """A message, if these rows of `episodes` differ in what was played or in their key timing."""
    mixes = [
        f"{name} ({_counts(episodes[name])})" for name in _COMPARED if _differs(episodes[name])
    ]
    if (timings := episodes.select(_key_timing()).to_series().drop_nulls()).n_unique() > 1:
        mixes.append(f"roll_delay_s ({_counts(timings)})")
    if not mixes:
        return None
    return (
        f"These episodes differ in {' and '.join(mixes)}, and the fit averages over them. "
        "`datasets filter` can keep one kind."
    )


def _differs(values: pl.Series) -> bool:
    """A character or weapon that nobody stated may be another one than those stated."""
    unknown_counts = values.name in ("character", "weapon")
    return (values if unknown_counts else values.drop_nulls()).n_unique() > 1


def _key_timing() -> pl.Expr:
    """Null where no program pressed the keys."""
    late_s = pl.col("roll_delay_s") - USUAL_ROLL_DELAY_S
    by_program = pl.col("policy").fill_null("human") != "human"
    return (
        pl.when(late_s > ROLL_DELAY_TOLERANCE_S)
        .then(pl.lit("later than the public recordings"))
        .when(late_s < -ROLL_DELAY_TOLERANCE_S)
        .then(pl.lit("earlier than the public recordings"))
        .when(late_s.is_null() & by_program & pl.col("source").is_in(["siphon", SIMULATED]))
        .then(pl.lit("not timed"))
        .when(late_s.is_not_null() | (pl.col("source") == "random_policy"))
        .then(pl.lit("as in the public recordings"))
    )


def _counts(values: pl.Series) -> str:
    counts = values.cast(pl.String).fill_null("unknown").rename("value").sort().value_counts()
    return ", ".join(f"{value}: {count}" for value, count in counts.sort("value").iter_rows())
