"""The boss's move list, and the openings between its strikes."""

import polars as pl

from ranni_datasets.revision import Revision
from ranni_datasets.storage.store import Workspace
from ranni_features import tables
from ranni_features.fights import Fights, load_fights
from ranni_features.names import with_names

FOLLOW_UPS = 3
SAFE_QUANTILE = 0.1
MIN_OPENING_SAMPLES = 10


def move_list(dataset: str | Revision, workspace: Workspace = None) -> pl.DataFrame:
    """Each animation's frequency, length, strikes, damage, range and commonest follow-ups."""
    return moves_in(load_fights(dataset, workspace))


def moves_in(fights: Fights) -> pl.DataFrame:
    runs = tables.runs(fights)
    moves = runs.group_by("boss_anim_id").agg(
        runs=pl.len(),
        share=pl.len() / len(runs),
        steps=pl.col("steps").filter(~pl.col("cut_short")).median(),
        hit_share=(pl.col("hits") > 0).mean(),
        starts_at_distance=pl.col("distance").median().cast(pl.Float64),
    )
    strikes = (
        tables.strikes(fights)
        .group_by("boss_anim_id")
        .agg(
            strike_steps=pl.col("mean_step").round().cast(pl.Int32),
            strike_s=(pl.col("mean_step") / fights.step_hz).round(2),
            damage=pl.col("damage").cast(pl.Float64),
            reach=pl.col("reach").max().cast(pl.Float64),
        )
    )
    follow_ups = (
        runs.drop_nulls("next_anim_id")
        .group_by("boss_anim_id", "next_anim_id")
        .len()
        .with_columns(share=(pl.col("len") / pl.col("len").sum().over("boss_anim_id")).round(2))
        .sort("len", "next_anim_id", descending=True)
        .group_by("boss_anim_id")
        .agg(follow_ups=pl.struct("next_anim_id", "share").head(FOLLOW_UPS))
    )
    return (
        moves.with_columns(seconds=pl.col("steps") / fights.step_hz)
        .join(strikes, on="boss_anim_id", how="left")
        .join(follow_ups, on="boss_anim_id", how="left")
        .with_columns(pl.col(pl.Float64).round(3))
        .sort("runs", "boss_anim_id", descending=True)
        .pipe(with_names, fights.profile)
    )


def openings(dataset: str | Revision, workspace: Workspace = None) -> pl.DataFrame:
    """For each attack, how long it is from its last strike until any strike can next land.

    `safe_*` is the 10th percentile, `usual_*` the median. Attacks seen under 10 times are omitted.
    """
    return openings_in(load_fights(dataset, workspace))


def openings_in(fights: Fights) -> pl.DataFrame:
    strikes = tables.strikes(fights)
    cell = ["boss_anim_id", "move_step"]
    dangerous = strikes.select(
        "boss_anim_id",
        move_step=pl.int_ranges("first_step", pl.col("last_step") + 1, dtype=pl.Int32),
        danger=True,
    ).explode("move_step")
    opens = strikes.group_by("boss_anim_id").agg(move_step=pl.col("last_step").max() + 1)
    # An untimed move may hold the next strike, so an opening that runs into one has no length.
    ends = (
        pl.when("untimed").then(-1).when("danger").then("step").backward_fill().over("episode_id")
    )
    next_danger = pl.when(ends >= 0).then(ends)
    gaps = fights.each(
        lambda rows: (
            rows.join(dangerous, on=cell, how="left", maintain_order="left")
            .with_columns(gap=next_danger - pl.col("step"))
            .join(opens, on=cell)
            .select(*cell, "gap")
            .drop_nulls("gap")
        )
    )
    steps = gaps.group_by("boss_anim_id", from_step="move_step").agg(
        safe_steps=pl.col("gap").quantile(SAFE_QUANTILE, "lower").cast(pl.Int32),
        usual_steps=pl.col("gap").median().cast(pl.Int32),
        samples=pl.len(),
    )
    in_seconds = {"from_s": "from_step", "safe_s": "safe_steps", "usual_s": "usual_steps"}
    return (
        steps.filter(pl.col("samples") >= MIN_OPENING_SAMPLES)
        .with_columns((pl.col(x) / fights.step_hz).round(2).alias(s) for s, x in in_seconds.items())
        .sort("safe_steps", "boss_anim_id", descending=True)
        .pipe(with_names, fights.profile)
    )
