"""Figures of random play with forward held, computed alike for real and simulated episodes.

Each is a ratio of sums over episodes, so resampling episodes gives its interval.
"""

import numpy as np
import polars as pl

LAGS = range(10)
COOLDOWN_STEPS = {2003021: 360, 2003017: 135, 2003024: 135, 2003009: 135}
COOLDOWN_STEPS |= dict.fromkeys((2003000, 2003006, 2003011, 2003014, 2003025), 270)
COMBO = 2003006, 2003007
TIMED_PRESS_STEPS = 7, 10  # of the first move: 2 to 5 steps before its strike
COLUMNS = ["episode_id", "step", "boss_anim_id", "dodge", "damage_taken"]


def _rows(steps):
    pressed = [pl.col("dodge").shift(lag).over("episode_id").alias(f"lag{lag}") for lag in LAGS]
    return (
        steps.select(COLUMNS)
        .drop_nulls()
        .sort("episode_id", "step")
        .with_columns(*pressed, hit=pl.col("damage_taken") > 0)
        .with_columns(run=pl.struct("episode_id", "boss_anim_id").rle_id())
        .with_columns(move_step=pl.int_range(pl.len()).over("run"))
    )


def _runs(rows):
    timed = pl.col("dodge") & pl.col("move_step").is_between(*TIMED_PRESS_STEPS)
    return (
        rows.group_by("run", maintain_order=True)
        .agg(pl.first("episode_id", "boss_anim_id", "step"), timed=timed.any())
        .with_columns(
            next_id=pl.col("boss_anim_id").shift(-1).over("episode_id"),
            gap=pl.col("step").diff().over("episode_id", "boss_anim_id"),
        )
    )


def figures(steps, draws=1000):
    """Each figure's value, then its value in each of `draws` resamples of the episodes."""
    rows = _rows(steps)
    runs, episodes = _runs(rows), rows.select(pl.col("episode_id").unique(maintain_order=True))
    count = len(episodes)
    resamples = np.random.default_rng(0).multinomial(count, [1 / count] * count, draws)
    weights = np.vstack([np.ones(count), resamples])

    def share(table, event, among):
        sums = table.group_by("episode_id").agg(events=(event & among).sum(), cases=among.sum())
        sums = episodes.join(sums, on="episode_id", how="left", maintain_order="left").fill_null(0)
        events, cases = (weights @ sums[name].to_numpy() for name in ("events", "cases"))
        return events / np.where(cases > 0, cases, np.nan)

    hit, every, move = pl.col("hit"), pl.col("step") >= 0, pl.col("boss_anim_id")
    found = {"hits per 1,000": 1000 * share(rows, hit, every)}
    # Importance sampling of never dodging, in three strata of danger, as the verdict does it.
    danger = hit.mean().over("boss_anim_id", "move_step")
    rows = rows.with_columns(stratum=(danger >= 0.02).cast(int) + (danger >= 0.15).cast(int))
    calm = ~pl.any_horizontal(f"lag{lag}" for lag in range(2, 9))
    strata = [pl.col("stratum") == stratum for stratum in range(3)]
    found["never-dodge hits per 1,000"] = 1000 * np.nansum(
        [share(rows, stratum, every) * share(rows, hit, calm & stratum) for stratum in strata], 0
    )
    for lag in LAGS:
        pressed = pl.col(f"lag{lag}")
        found[f"press-lag ratio {lag}"] = share(rows, hit, pressed) / share(rows, hit, ~pressed)
    for name, timed in (("after a timed roll", pl.col("timed")), ("otherwise", ~pl.col("timed"))):
        began = (move == COMBO[0]) & pl.col("next_id").is_not_null() & timed
        found[f"combo {name}"] = share(runs, pl.col("next_id") == COMBO[1], began)
    for anim_id, wait in COOLDOWN_STEPS.items():
        repeats = (move == anim_id) & pl.col("gap").is_not_null()
        found[f"early repeats of {anim_id}"] = share(runs, pl.col("gap") < wait - 4, repeats)
    attack = move.is_between(2003000, 2003999)
    for anim_id in runs["boss_anim_id"].unique().sort():
        found[f"share of any {anim_id}"] = share(runs, move == anim_id, every)
        found[f"share of attack {anim_id}"] = share(runs, move == anim_id, attack)
    return found


def move_distance(first, second, kind="attack"):
    """Total variation between the shares of each `attack`, or of `any` animation."""
    names = sorted(name for name in first | second if name.startswith(f"share of {kind}"))
    return sum(abs(first.get(name, 0) - second.get(name, 0)) for name in names) / 2


def cooldown_gaps(steps):
    """For each move with a cooldown, the steps between its starts."""
    runs = _runs(_rows(steps)).drop_nulls("gap")
    return {id: runs.filter(boss_anim_id=id)["gap"].to_numpy() for id in COOLDOWN_STEPS}
