"""The derived tables that `datasets sql` can read. Each is a pure function of labelled rows."""

from collections.abc import Iterator

import polars as pl

from ranni_features.fights import Fights
from ranni_features.gaps import any_within
from ranni_features.runs import ROLLING
from ranni_features.strikes import strike_steps

HIT_AHEAD_S = (0.22, 0.56)  # 2 to 5 steps at 9 a second: when a press protects
MIN_SWING_SHARE = 0.1
STRIKE = ["boss_anim_id", "strike"]


def runs(fights: Fights) -> pl.DataFrame:
    """One row for each time that the boss played an animation. What a gap hides is null."""
    seen_to_end = ~pl.col("missed").last()
    return fights.each(
        lambda rows: (
            rows.group_by("move_run", maintain_order=True)
            .agg(
                pl.col("episode_id", "boss_anim_id").first(),
                first_step=pl.col("step").first(),
                steps=pl.when(seen_to_end & ~pl.col("untimed").last()).then(
                    pl.len().cast(pl.Int32)
                ),
                distance=pl.col("dist_to_boss").first(),
                hits=pl.col("hit").sum().cast(pl.Int32),
                damage=pl.col("damage_taken").sum(),
                cut_short=pl.col("last").any(),
                followed=seen_to_end & ~pl.col("last").any(),
            )
            .with_columns(next_anim_id=pl.when("followed").then(pl.col("boss_anim_id").shift(-1)))
            .drop("move_run", "followed")
        )
    )


def rolls(fights: Fights) -> pl.DataFrame:
    """One row for each time that a roll was seen to begin. Chained rolls show as one."""
    first = pl.col("episode_id", "step", "boss_anim_id", "move_step").first()
    length = pl.when(~pl.col("missed").last()).then(pl.len().cast(pl.Int32))
    return fights.each(
        lambda rows: (
            rows.with_columns(
                move_hit=pl.col("hit").any().over("move_run"),
                hidden=any_within("missed", 1) | pl.col("untimed"),
            )
            .filter(pl.col("hero_state") == ROLLING, ~pl.col("hidden").first().over("hero_run"))
            .group_by("hero_run", maintain_order=True)
            .agg(first, pl.col("move_hit").first(), steps=length)
            .drop("hero_run")
        )
    )


def strikes(fights: Fights) -> pl.DataFrame:
    """One row for each strike of each attack. `swings` counts its occurrences with no gap."""
    cell, clean = ["boss_anim_id", "move_step"], ~pl.col("flagged")
    kept = (*cell, "hit", "flagged", "damage_taken", "dist_to_boss")
    hits = fights.each(lambda rows: rows.filter("hit", clean).select(kept))
    steps = strike_steps(hits)
    swings = fights.each(
        lambda rows: (
            rows.join(steps, on=cell)
            .with_columns(whole=~pl.col("uncertain").any().over("move_run", "strike"))
            .filter(clean)
            .group_by(STRIKE)
            .agg(
                first_step=pl.col("move_step").min(),
                last_step=pl.col("move_step").max(),
                swings=pl.col("move_run").filter("whole").n_unique(),
                hits=pl.col("hit").filter("whole").sum(),
            )
        )
    )
    landed = (
        hits.join(steps, on=cell)
        .group_by(STRIKE)
        .agg(
            mean_step=pl.col("move_step").mean(),
            step_sd=pl.col("move_step").std(),
            damage=pl.col("damage_taken").median(),
            reach=pl.col("dist_to_boss").quantile(0.95),
        )
    )
    return (
        swings.group_by(STRIKE)
        .agg(pl.col("first_step").min(), pl.col("last_step").max(), pl.col("swings", "hits").sum())
        .join(landed, on=STRIKE)
        .select(pl.exclude("hits", "damage", "reach"), "hits", "damage", "reach")
        .filter(pl.col("hits") > 0)
        # An animation played twice in a row keeps its id, and would seem to have rare late strikes.
        .filter(pl.col("swings") >= MIN_SWING_SHARE * pl.col("swings").max().over("boss_anim_id"))
        .sort(STRIKE)
    )


def vocabulary(fights: Fights) -> pl.DataFrame:
    """The boss's animations, numbered from 1. 0 is kept for one that was never seen."""
    counts = runs(fights).group_by("boss_anim_id").agg(runs=pl.len(), steps=pl.col("steps").sum())
    return counts.sort("boss_anim_id").with_row_index("anim_index", offset=1)


def sequences(fights: Fights) -> Iterator[pl.DataFrame]:
    """Each step with what a world model predicts from it. Labels that were not seen are null."""
    nearest, furthest = (max(round(lag_s * fights.step_hz), 1) for lag_s in HIT_AHEAD_S)

    def later(column: pl.Expr, steps: int = 1) -> pl.Expr:
        inside = pl.col("step").shift(-steps) == pl.col("step") + steps
        return pl.when(inside & ~pl.col("missed").shift(-steps)).then(column.shift(-steps))

    soon = pl.col("hit").cast(pl.Int8).rolling_max(furthest - nearest + 1) > 0
    soon = pl.when(~any_within("missed", furthest - nearest, 1)).then(soon)
    for rows in fights.batches():
        yield rows.select(
            "episode_id",
            "step",
            "boss_anim_id",
            "move_step",
            "hero_state",
            "dist_to_boss",
            "dodge",
            # Whether a hit comes depends on the presses of these last steps.
            pl.col("flagged") | any_within("missed", furthest),
            "uncertain",
            "hit",
            hit_ahead=later(soon, furthest),
            next_anim_id=later(pl.col("boss_anim_id")),
            next_hero_state=later(pl.col("hero_state")),
            next_distance=later(pl.col("dist_to_boss")),
        )
