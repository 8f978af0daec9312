"""Animation runs: consecutive steps of one animation. Rows are sorted by episode and step."""

from collections.abc import Sequence

import polars as pl

from ranni_datasets.game.profile import HeroProfile, IdRanges
from ranni_datasets.util.spans import steps_since
from ranni_features.gaps import is_missed, is_untimed

FREE, ROLLING, FIRST_STAGGER = 0, 1, 2  # hero states; the profile's staggers follow in order

FIGHT_COLUMNS = ("boss_anim_id", "hero_anim_id", "dist_to_boss", "dodge", "damage_taken")


def split_runs(column: str, name: str) -> list[pl.Expr]:
    """`NAME_run` numbers the runs of equal `column`; `NAME_step` counts from 0 in each."""
    starts = pl.col(column).ne_missing(pl.col(column).shift()) | (pl.col("step") == 0)
    step_in_run = pl.map_batches(
        [starts, "step"],
        lambda columns: pl.Series(steps_since(*(x.to_numpy() for x in columns))),
        return_dtype=pl.dtype_of("step"),
    )
    return [starts.cum_sum().alias(f"{name}_run"), step_in_run.alias(f"{name}_step")]


def state_ranges(hero: HeroProfile) -> dict[int, IdRanges]:
    """The animation ids of each hero state but FREE, which takes the rest."""
    staggers = (stagger.anim_ids for stagger in hero.staggers.values())
    return dict(enumerate([hero.roll_anim_ids, *staggers], start=ROLLING))


def hero_state(hero: HeroProfile) -> pl.Expr:
    state = pl.lit(FREE, pl.Int32)
    for index, ranges in state_ranges(hero).items():
        inside = pl.any_horizontal(pl.col("hero_anim_id").is_between(*span) for span in ranges)
        state = pl.when(inside).then(index).otherwise(state)
    return state.alias("hero_state")


def label_fight(
    steps: pl.DataFrame, hero: HeroProfile, needed: Sequence[str] = FIGHT_COLUMNS
) -> pl.DataFrame:
    """Add the runs of boss moves (`move_*`) and hero states (`hero_*`), `hit` and `last`.

    A flagged or `missed` row repeats the boss of the row before it, so that one bad read does not
    cut a move in two. An episode with no good row is left out. Gaps also give these columns:

    - `missed`: the row was not read, or lacks a `needed` value.
    - `untimed`: its `move_step` is not known.
    - `uncertain`: either of those, or it is not known whether a hit followed. It is flagged too.
    """
    missed = pl.col("missed")
    trusted = pl.when(~pl.col("flagged") & ~missed).then(pl.col("boss_anim_id", "dist_to_boss"))
    last_read = pl.when(~missed).then("hero_anim_id").forward_fill().over("episode_id")
    hit_unknown = pl.col("damage_taken").is_null() | (missed.shift(-1) & ~pl.col("last"))
    return (
        steps.with_columns(missed=is_missed(steps, needed))
        .with_columns(
            trusted.forward_fill().backward_fill().over("episode_id"),
            pl.when(missed).then(last_read).otherwise("hero_anim_id").alias("hero_anim_id"),
        )
        .with_columns(
            hero_state(hero),
            pl.col("dodge").fill_null(False),
            hit=(pl.col("damage_taken") > 0).fill_null(False),
            last=pl.col("step").shift(-1, fill_value=0) == 0,
        )
        .drop_nulls("boss_anim_id")
        .with_columns(*split_runs("boss_anim_id", "move"), *split_runs("hero_state", "hero"))
        .with_columns(untimed=is_untimed(steps))
        .with_columns(uncertain=missed | pl.col("untimed") | hit_unknown)
        .with_columns(flagged=pl.col("flagged") | pl.col("uncertain"))
    )
