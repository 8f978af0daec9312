"""The derived tables that `datasets sql` can read. Each is a pure function of labelled rows."""

from collections.abc import Iterator

import polars as pl

from ranni_features.fights import Fights
from ranni_features.runs import ROLLING
from ranni_features.strikes import strike_steps

HIT_AHEAD_S = (0.22, 0.56)  # 2 to 5 steps at 9 a second: when a press protects
MIN_SWING_SHARE = 0.1
STRIKE = ["boss_anim_id", "strike"]


def runs(fights: Fights) -> pl.DataFrame:
    """One row for each time that the boss played an animation."""
    return fights.each(
        lambda rows: (
            rows.group_by("move_run", maintain_order=True)
            .agg(
                pl.col("episode_id", "boss_anim_id").first(),
                first_step=pl.col("step").first(),
                steps=pl.len().cast(pl.Int32),
                distance=pl.col("dist_to_boss").first(),
                hits=pl.col("hit").sum().cast(pl.Int32),
                damage=pl.col("damage_taken").sum(),
                cut_short=pl.col("last").any(),
            )
            .with_columns(
                next_anim_id=pl.when(~pl.col("cut_short")).then(pl.col("boss_anim_id").shift(-1))
            )
            .drop("move_run")
        )
    )


def rolls(fights: Fights) -> pl.DataFrame:
    """One row for each time that a roll began to show. Chained rolls show as one long one."""
    first = pl.col("episode_id", "step", "boss_anim_id", "move_step").first()
    return fights.each(
        lambda rows: (
            rows.with_columns(move_hit=pl.col("hit").any().over("move_run"))
            .filter(pl.col("hero_state") == ROLLING)
            .group_by("hero_run", maintain_order=True)
            .agg(first, pl.col("move_hit").first(), steps=pl.len().cast(pl.Int32))
            .drop("hero_run")
        )
    )


def strikes(fights: Fights) -> pl.DataFrame:
    """One row for each separate strike of each attack."""
    cell, clean = ["boss_anim_id", "move_step"], ~pl.col("flagged")
    kept = (*cell, "hit", "flagged", "damage_taken", "dist_to_boss")
    hits = fights.each(lambda rows: rows.filter("hit", clean).select(kept))
    steps = strike_steps(hits)
    swings = fights.each(
        lambda rows: (
            rows.filter(clean)
            .join(steps, on=cell)
            .group_by(STRIKE)
            .agg(
                first_step=pl.col("move_step").min(),
                last_step=pl.col("move_step").max(),
                swings=pl.col("move_run").n_unique(),
            )
        )
    )
    landed = (
        hits.join(steps, on=cell)
        .group_by(STRIKE)
        .agg(
            mean_step=pl.col("move_step").mean(),
            step_sd=pl.col("move_step").std(),
            hits=pl.len(),
            damage=pl.col("damage_taken").median(),
            reach=pl.col("dist_to_boss").quantile(0.95),
        )
    )
    return (
        swings.group_by(STRIKE)
        .agg(pl.col("first_step").min(), pl.col("last_step").max(), pl.col("swings").sum())
        .join(landed, on=STRIKE)
        # An animation played twice running keeps its id, and would seem to have rare late strikes.
        .filter(pl.col("swings") >= MIN_SWING_SHARE * pl.col("swings").max().over("boss_anim_id"))
        .sort(STRIKE)
    )


def vocabulary(fights: Fights) -> pl.DataFrame:
    """The boss's animations, numbered from 1. 0 is kept for one that was never seen."""
    counts = runs(fights).group_by("boss_anim_id").agg(runs=pl.len(), steps=pl.col("steps").sum())
    return counts.sort("boss_anim_id").with_row_index("anim_index", offset=1)


def sequences(fights: Fights) -> Iterator[pl.DataFrame]:
    """Each step with what a world model predicts from it. Labels past the end are null."""
    nearest, furthest = (max(round(lag_s * fights.step_hz), 1) for lag_s in HIT_AHEAD_S)

    def later(column: pl.Expr, steps: int = 1) -> pl.Expr:
        return pl.when(pl.col("step").shift(-steps) == pl.col("step") + steps).then(
            column.shift(-steps)
        )

    soon = pl.col("hit").cast(pl.Int8).rolling_max(furthest - nearest + 1) > 0
    for rows in fights.batches():
        yield rows.select(
            "episode_id",
            "step",
            "boss_anim_id",
            "move_step",
            "hero_state",
            "dist_to_boss",
            "dodge",
            "flagged",
            "hit",
            hit_ahead=later(soon, furthest),
            next_anim_id=later(pl.col("boss_anim_id")),
            next_hero_state=later(pl.col("hero_state")),
            next_distance=later(pl.col("dist_to_boss")),
        )
