"""Moves' names. They are added last and never stored, since a user may change them."""

import polars as pl

from ranni_datasets.game.profile import Profile


def with_names(table: pl.DataFrame, profile: Profile) -> pl.DataFrame:
    """Add `name` after `boss_anim_id`. It is null where the profile has none."""
    names = pl.Series("name", map(profile.move_names.get, table["boss_anim_id"]), pl.String)
    return table.clone().insert_column(table.columns.index("boss_anim_id") + 1, names)
