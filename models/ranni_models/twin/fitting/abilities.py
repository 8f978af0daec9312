"""Measuring the hero's abilities from recordings that hold positions, stamina and keys.

An ability with too few samples keeps the profile's range, and is marked as assumed.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from ranni_datasets.game.profile import Profile
from ranni_datasets.selection import STEP_HZ_TOLERANCE, Selection
from ranni_features.runs import FIGHT_COLUMNS, FREE, ROLLING, label_fight, split_runs
from ranni_models.artifacts.provenance import Provenance
from ranni_models.observations.actions import KEYS
from ranni_models.observations.raw import keys_down
from ranni_models.twin.tables import Twin

MIN_SAMPLES = 15
MAX_STEPS = 500_000
CALM_S = 1.2  # after this long with no press or hit, the hero is free to act
EFFECT_S = 0.7  # within which a press has cost its stamina, or has landed
_COLUMNS = ("actions", "hero_x", "hero_y", "hero_stamina", "damage_dealt", "boss_hp_frac")

Samples = dict[str, pl.Series]


def assumed_abilities(profile: Profile) -> pl.DataFrame:
    rows = [(name, *span, "assumed", 0) for name, span in profile.abilities.items()]
    return pl.DataFrame(rows, schema=["name", "low", "high", "basis", "samples"], orient="row")


def with_measured_abilities(twin: Twin, episodes: Selection) -> Twin:
    card = twin.card
    alike = (pl.col("step_hz") / twin.step_hz - 1).abs() <= STEP_HZ_TOLERANCE
    keyed = pl.col("keybinds").is_not_null() & (pl.col("boss") == card.provenance.boss)
    episodes = episodes.where(alike & keyed).sample(MAX_STEPS)
    if episodes.episodes.is_empty():
        return twin
    steps = episodes.steps([*FIGHT_COLUMNS, *_COLUMNS])
    steps = steps.with_columns(**dict(zip(KEYS, keys_down(steps).T, strict=True)))
    rows = label_fight(steps, card.hero, needed=("boss_anim_id", "damage_taken"))
    roll_steps = twin.constant("roll_steps")
    samples = (
        _movement(rows, twin.step_hz, roll_steps)
        | _stamina(rows, twin.step_hz)
        | _attacks(rows, twin.step_hz)
        | _range_margin(rows, twin.strikes)
        | _second_phase(rows, card.phase2_hp_frac)
    )
    table = twin.abilities.to_dicts()
    for row in table:
        if (
            len(values := samples.get(row["name"], pl.Series()).drop_nulls().to_numpy())
            >= MIN_SAMPLES
        ):
            value = round(_middle_mean(values), 3)
            row |= {"low": value, "high": value, "basis": "measured", "samples": len(values)}
    provenance = card.provenance.including(Provenance.of(episodes, card.provenance.test_fold))
    return replace(
        twin, abilities=pl.DataFrame(table), card=card.model_copy(update={"provenance": provenance})
    )


def _middle_mean(values: np.ndarray) -> float:
    """The interquartile mean: as robust as a median, and finer than one step."""
    return float(np.sort(values)[len(values) // 4 : len(values) - len(values) // 4].mean())


def _count(event: pl.Expr, first: int, last: int) -> pl.Expr:
    """The sum over rows t + first to t + last. Null where the episode has no such rows."""
    total = event.cast(pl.Float64).rolling_sum(last - first + 1)
    return total.shift(-last).over("episode_id")


def _later(column: str, steps: int = 1) -> pl.Expr:
    return pl.col(column).shift(-steps).over("episode_id")


def _where(rows: pl.DataFrame, value: pl.Expr, *conditions: pl.Expr) -> pl.Series:
    return rows.select(value.filter(pl.all_horizontal(conditions).fill_null(False))).to_series()


def _calm(step_hz: float, until: int = -1) -> pl.Expr:
    """Whether the last `CALM_S` had no press, hit or flagged row."""
    event = pl.any_horizontal("dodge", "attack", "hit", "flagged")
    return (_count(event, until - round(CALM_S * step_hz) + 1, until) == 0) & (
        pl.col("hero_state") == FREE
    )


def _movement(rows: pl.DataFrame, step_hz: float, roll_steps: float) -> Samples:
    """The boss's body stops a hero who goes forward, so only other directions count."""
    stride = sum((_later(x) - pl.col(x)) ** 2 for x in ("hero_x", "hero_y")) ** 0.5
    rows = rows.with_columns(
        stride=stride,
        unblocked=~pl.col("move_forward")
        & (pl.col("move_back") | (pl.col("move_left") ^ pl.col("move_right"))),
    )
    stride, unblocked = pl.col("stride"), pl.col("unblocked")
    reach = round(EFFECT_S * step_hz)
    steady = _count(unblocked & ~pl.col("hit"), -reach, 0) == reach + 1
    held = _count(pl.col("dodge"), -reach, 0) == reach + 1
    early_in_roll = (pl.col("hero_state") == ROLLING) & (pl.col("hero_step") < roll_steps / 2)
    return {
        "run_speed": _where(rows, stride * step_hz, steady, _calm(step_hz, 0)),
        "sprint_speed": _where(rows, stride * step_hz, steady, held, pl.col("hero_state") == FREE),
        "roll_distance": _where(rows, stride * roll_steps, steady, early_in_roll),
    }


def _stamina(rows: pl.DataFrame, step_hz: float) -> Samples:
    rows = rows.with_columns(change=_later("hero_stamina") - pl.col("hero_stamina"))
    change, reach = pl.col("change"), round(EFFECT_S * step_hz)
    spent = -_count(change.clip(upper_bound=0), 0, reach)
    paid = (_count(change < 0, 0, reach) == 1) & (pl.col("hero_stamina") > spent)
    costs = {
        f"{name}_stamina": _where(
            rows, spent, paid, pl.col(key), _calm(step_hz), _count(pl.col(other), 0, reach) == 0
        )
        for name, key, other in (("roll", "dodge", "attack"), ("attack", "attack", "dodge"))
    }
    changes = rows.filter(change != 0).with_columns(
        gap=pl.col("step").diff(), before=change.shift()
    )
    resumes = (change > 0) & (pl.col("before") < 0) & (pl.col("gap") > 0)
    return costs | {
        "stamina_per_s": _where(rows, change * step_hz, change > 0, _later("change") > 0),
        "stamina_pause_s": _where(changes, (pl.col("gap") - 0.5) / step_hz, resumes),
    }


def _attacks(rows: pl.DataFrame, step_hz: float) -> Samples:
    reach, lands = round(EFFECT_S * step_hz), pl.col("damage_dealt") > 0
    rows = rows.with_columns(*split_runs("hero_anim_id", "pose")).with_columns(
        swings=pl.col("attack")
        & _calm(step_hz)
        & (_count(pl.any_horizontal("hit", "dodge"), 0, reach) == 0),
        lag=pl.when(lands).then("step").backward_fill(reach).over("episode_id") - pl.col("step"),
        pose_steps=pl.when(~pl.any_horizontal("hit", "dodge", "last").any().over("pose_run")).then(
            pl.len().over("pose_run")
        ),
    )
    begun = pl.when(pl.col("pose_step") == 0).then("pose_steps").shift(-1).backward_fill(1)
    lags = _where(rows, pl.col("lag"), pl.col("swings")).drop_nulls().to_numpy()
    samples = {
        "attack_windup_s": pl.Series(lags / step_hz),
        "attack_s": _where(rows, begun / step_hz, pl.col("swings")),
        "attack_damage": _where(rows, pl.col("damage_dealt"), lands, _later("boss_hp_frac") > 0),
    }
    if len(lags):
        distance = _later("dist_to_boss", round(float(np.median(lags))))
        tried = rows.select(distance, landed=pl.col("lag").is_not_null(), swings="swings")
        samples["attack_reach"] = _reach(tried.filter("swings").drop_nulls().sort("dist_to_boss"))
    return samples


def _reach(swings: pl.DataFrame) -> pl.Series:
    """The distance that best separates hits from misses, repeated once per hit-miss pair."""
    distance, landed = swings["dist_to_boss"].to_numpy(), swings["landed"].to_numpy()
    pairs = min(landed.sum(), (~landed).sum())
    if not pairs:
        return pl.Series()
    last_hit = int(np.cumsum(2 * landed - 1)[:-1].argmax())
    return pl.Series(np.full(pairs, distance[last_hit : last_hit + 2].mean()))


def _range_margin(rows: pl.DataFrame, strikes: pl.DataFrame) -> Samples:
    """How far past its fitted range each strike hit a hero who was keeping away."""
    ranges = strikes.group_by(pl.col("boss_anim_id").cast(pl.Int32)).agg(pl.col("range").max())
    hits = rows.filter("hit", ~pl.col("flagged"), ~pl.col("move_forward")).join(
        ranges, on="boss_anim_id"
    )
    beyond = (hits["dist_to_boss"] - hits["range"]).to_numpy()
    near_limit = beyond[beyond > -1]
    return {"strike_range_margin": pl.Series(np.full(len(near_limit), near_limit.max(initial=0)))}


def _second_phase(rows: pl.DataFrame, phase2_hp_frac: float) -> Samples:
    """Damage in the second phase, relative to the same step of the same move in the first."""
    late = pl.col("boss_hp_frac") < phase2_hp_frac
    usual = pl.col("damage_taken").filter(~late).median().over("boss_anim_id", "move_step")
    hits = rows.filter("hit", ~pl.col("last"))
    return {"phase2_damage_factor": _where(hits, pl.col("damage_taken") / usual, late)}
