"""What the guide says of each attack. Times are seconds from the start of its animation."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import polars as pl

from ranni_features import tables
from ranni_features.coaching import STRIKE_REACH_S
from ranni_features.fights import Fights
from ranni_features.moves import openings_in

NEIGHBOURS = 3
MIN_NEIGHBOUR_SHARE = 0.1


@dataclass(frozen=True)
class Roll:
    from_s: float
    best_s: float
    to_s: float
    strikes_s: list[float]  # when each strike that it avoids lands


@dataclass(frozen=True)
class Opening:
    from_s: float
    safe_s: float  # Nine in ten last this long.
    usual_s: float


@dataclass(frozen=True)
class Attack:
    boss_anim_id: int
    name: str | None
    runs: int
    per_minute: float
    hp_per_minute: float  # that it cost the recorded hero
    damage: list[float | None]  # of each strike; of any hit, if no strike is timed
    rolls: list[Roll]
    basis: str | None  # of its windows
    opening: Opening | None
    follows: list[tuple[int, float]]  # the commonest moves before it, with their shares
    leads_to: list[tuple[int, float]]


def plan_rolls(windows: Sequence[dict[str, Any]], iframes_s: float) -> list[Roll]:
    """Strikes share a roll if their windows overlap and one roll's i-frames can span them."""
    groups: list[list[dict[str, Any]]] = []
    for window in sorted(windows, key=lambda x: x["strike_mean_s"]):
        if groups and _one_roll_covers([*groups[-1], window], iframes_s):
            groups[-1].append(window)
        else:
            groups.append([window])
    rolls = []
    for group in groups:
        opens, closes = _overlap(group)
        best_s = min(max(fmean(x["press_best_s"] for x in group), opens), closes)
        rolls.append(Roll(opens, round(best_s, 3), closes, [x["strike_mean_s"] for x in group]))
    return rolls


def _overlap(windows: Sequence[dict[str, Any]]) -> tuple[float, float]:
    return max(x["press_from_s"] for x in windows), min(x["press_to_s"] for x in windows)


def _one_roll_covers(windows: Sequence[dict[str, Any]], iframes_s: float) -> bool:
    opens, closes = _overlap(windows)
    apart_s = windows[-1]["strike_mean_s"] - windows[0]["strike_mean_s"]
    return opens <= closes and apart_s <= iframes_s


def minutes_of(fights: Fights) -> float:
    return float(fights.selection.episodes["steps"].sum()) / fights.step_hz / 60


def list_attacks(fights: Fights, windows: pl.DataFrame) -> list[Attack]:
    """Each move seen that hit or has a window, the costliest first. See `best_windows`."""
    runs, minutes = tables.runs(fights), minutes_of(fights)
    openings = openings_in(fights).select("boss_anim_id", "from_s", "safe_s", "usual_s")
    opening_of = {anim_id: Opening(*times_s) for anim_id, *times_s in openings.iter_rows()}
    hits = fights.each(
        lambda rows: rows.filter("hit", ~pl.col("flagged")).select(
            "boss_anim_id", "damage_taken", time_s=pl.col("move_step") / fights.step_hz
        )
    )
    attacks = []
    for (anim_id,), own in runs.group_by("boss_anim_id"):
        timed = windows.filter(boss_anim_id=anim_id).sort("strike_mean_s").to_dicts()
        landed = hits.filter(boss_anim_id=anim_id)
        if timed or len(landed):
            attack = Attack(
                boss_anim_id=anim_id,
                name=fights.profile.move_names.get(anim_id),
                runs=len(own),
                per_minute=len(own) / minutes,
                hp_per_minute=float(landed["damage_taken"].sum()) / minutes,
                damage=_damage(landed, [x["strike_mean_s"] for x in timed]),
                rolls=plan_rolls(timed, fights.profile.hero.iframes_s),
                basis=timed[0]["basis"] if timed else None,
                opening=opening_of.get(anim_id),
                follows=_commonest(runs.filter(next_anim_id=anim_id)["boss_anim_id"]),
                leads_to=_commonest(own["next_anim_id"].drop_nulls()),
            )
            attacks.append(attack)
    return sorted(attacks, key=lambda x: (-x.hp_per_minute, -x.runs, x.boss_anim_id))


def _damage(hits: pl.DataFrame, strikes_s: Sequence[float]) -> list[float | None]:
    """The median of the hits that are nearest to each strike."""
    gaps_s = [(pl.col("time_s") - strike_s).abs() for strike_s in strikes_s]
    nearest = [gap_s <= pl.min_horizontal(*gaps_s, STRIKE_REACH_S) for gap_s in gaps_s]
    median = pl.col("damage_taken").median()
    return [hits.filter(among).select(median).item() for among in nearest or [pl.lit(True)]]


def _commonest(anim_ids: pl.Series) -> list[tuple[int, float]]:
    shares = anim_ids.value_counts(normalize=True, name="share")
    shares = shares.sort("share", anim_ids.name, descending=True).head(NEIGHBOURS)
    return shares.filter(pl.col("share") >= MIN_NEIGHBOUR_SHARE).rows()
