"""The coach's table in sentences, for `features coach` and the guide alike."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from ranni_datasets.selection import IS_RANDOM
from ranni_datasets.ui.console import counted
from ranni_features.fights import Fights

COSTLIEST = 5
FEW_HITS = 5  # Fewer show no habit.
HABIT_SHARE = 0.25  # of the judged hits, for a cause to be mentioned
_CURES = {
    "early": "Wait longer.",
    "late": "Press sooner.",
    "no_roll": "Learn to spot its wind-up.",
    "on_time": "Timing is not the trouble: check that you are free to roll, and where you roll to.",
}


@dataclass(frozen=True)
class Tip:
    boss_anim_id: int
    label: str
    text: str


@dataclass(frozen=True)
class Advice:
    summary: list[str]
    tips: list[Tip]  # for each attack that hit, the costliest first

    @property
    def costliest(self) -> list[Tip]:
        return self.tips[:COSTLIEST]


def advise(table: pl.DataFrame, fights: Fights) -> Advice:
    """`table` is the coach's, for these fights."""
    attacks = table.filter(pl.col("hits") > 0).drop_nulls("boss_anim_id")
    attacks = attacks.sort(-pl.col("damage").sum().over("boss_anim_id"), "boss_anim_id", "strike")
    all_damage, tips = attacks["damage"].sum(), []
    for (anim_id,), rows in attacks.group_by("boss_anim_id", maintain_order=True):
        damage = rows["damage"].sum()
        share = float(damage) / float(all_damage)
        cost = f"{counted(int(rows['hits'].sum()), 'hit')} cost you {damage:,.0f} HP"
        sentences = [f"{cost}, {f'{share:.0%}' if share >= 0.01 else 'under 1%'} of your losses."]
        several = table.filter(boss_anim_id=anim_id)["strike"].count() > 1
        for strike in rows.drop_nulls("strike").iter_rows(named=True):
            sentences += _diagnosis(strike, f"Strike {strike['strike'] + 1}: y" if several else "Y")
        tips.append(Tip(anim_id, fights.profile.move_label(anim_id), " ".join(sentences)))
    return Advice(_summary(table, fights), tips)


def _diagnosis(strike: dict[str, Any], opening: str) -> list[str]:
    if not (judged := strike["hits"] - strike["unknown"]):
        return []
    causes = sorted(_CURES, key=lambda cause: -strike[cause])
    habits = [cause for cause in causes if strike[cause] >= HABIT_SHARE * judged]
    found = ", and ".join(f"{_deed(x, strike)} {_times(strike[x])}" for x in habits)
    if judged < FEW_HITS:
        return [f"{opening}ou {found}: too few to call a habit."]
    erratic = {"early", "late"} <= {*habits}
    return [f"{opening}ou {found}.", "Find a steady cue." if erratic else _CURES[causes[0]]]


def _deed(cause: str, row: dict[str, Any]) -> str:
    if cause in ("early", "late"):
        return f"rolled about {row[f'{cause}_by_s']:.2f} s {cause}"
    return "did not roll" if cause == "no_roll" else "pressed on time"


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def _summary(table: pl.DataFrame, fights: Fights) -> list[str]:
    episodes = fights.selection.episodes
    hits, unknown = int(table["hits"].sum()), int(table["unknown"].sum())
    sentences = []
    if episodes.select(IS_RANDOM.all()).item():
        sentences.append("These recordings are of random presses, and not of a player.")
    if fights.selection.simulated:
        sentences.append("These recordings are simulated.")
    if not hits:
        return [*sentences, f"You were never hit in {counted(len(episodes), 'fight')}."]
    if judged := hits - unknown:
        means = (
            (pl.col(f"{x}_by_s") * pl.col(x)).sum() / pl.col(x).sum() for x in ("early", "late")
        )
        totals = table.select(pl.col(*_CURES).sum(), *means).row(0, named=True)
        causes = sorted((x for x in _CURES if totals[x]), key=lambda cause: -totals[cause])
        shares = ", ".join(f"{_deed(x, totals)} ({totals[x] / judged:.0%})" for x in causes)
        sentences.append(f"Before the {counted(judged, 'hit')} that can be judged, you {shares}.")
    if unknown:
        reason = pl.when(pl.col("strike").is_null()).then("basis")
        reasons = (
            table.group_by(reason=reason.fill_null("press not recorded"))
            .agg(pl.col("unknown").sum())
            .filter(pl.col("unknown") > 0)
            .sort("unknown", "reason", descending=True)
        )
        listed = "; ".join(f"{name}: {count:,}" for name, count in reasons.iter_rows())
        sentences.append(f"{counted(unknown, 'hit')} cannot be judged ({listed}).")
    return sentences
