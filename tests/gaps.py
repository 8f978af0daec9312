"""Recordings with missed steps, laid out as the recorder stores them."""

import numpy as np
import polars as pl

from ranni_datasets import add_episodes, build_episode
from ranni_datasets.selection import all_episodes

READ = ["boss_anim_id", "hero_anim_id", "dist_to_boss", "hero_hp", "boss_hp"]


def missed_rows(rng, steps, share, burst_steps):
    """Stretches that are read and missed in turn, of geometric lengths."""
    ends = 1 / burst_steps if burst_steps > 1 else 1 - share
    lengths = rng.geometric([ends * share / (1 - share), ends], (steps, 2)).ravel()[:steps]
    missed = np.repeat(np.arange(steps) % 2 == 1, lengths)[:steps]
    missed[-1] = False
    return missed


def with_gaps(columns, missed):
    """Keys stay as they were, and a gap's damage shows only at its end."""
    read, steps = np.flatnonzero(~missed), len(missed)
    damage = np.full(steps, np.nan)
    damage[np.append(read[1:], steps) - 1] = np.add.reduceat(columns["damage_taken"], read)
    dodge = columns["dodge"][read[np.cumsum(~missed) - 1]]
    blanked = {name: np.where(missed, np.nan, columns[name]) for name in READ}
    return columns | blanked | {"dodge": dodge, "damage_taken": damage}


def copy_dataset(revision, name, change, episodes=None):
    """`change(index, columns)` gives each copy's columns."""

    def copies():
        steps = all_episodes(revision).steps([*READ, "dodge", "dodge_prob", "damage_taken"])
        for index, rows in enumerate(steps.partition_by("episode_id")[:episodes]):
            values = rows.select(*READ, "dodge", "dodge_prob", "damage_taken").cast(pl.Float64)
            columns = change(index, {column.name: column.to_numpy() for column in values})
            yield build_episode(
                columns,
                source="simulated",
                source_name=f"copy{index}",
                boss="margit",
                step_hz=9,
                suspect={"missed_step": np.isnan([columns[x] for x in READ]).all(axis=0)},
                content_hash=rows["episode_id"][0],
            )

    return add_episodes(name, copies(), message="")


def gappy_copy(revision, name, share, burst_steps=1):
    rng = np.random.default_rng(0)
    return copy_dataset(
        revision,
        name,
        lambda _, x: with_gaps(x, missed_rows(rng, len(x["dodge"]), share, burst_steps)),
    )
