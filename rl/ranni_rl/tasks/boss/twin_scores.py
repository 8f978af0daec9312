"""Scoring a policy by its play in the twin, which alone can judge moving or fighting."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ranni_datasets.catalog import find_workspace
from ranni_datasets.game.profile import load_profile
from ranni_datasets.ui.console import print_table, say, tracked, with_interval
from ranni_datasets.ui.page import Section, Table
from ranni_datasets.util.files import Document
from ranni_models.evaluation.diagnosis import AttackHits, hits_by_attack, print_attacks
from ranni_models.evaluation.intervals import (
    WeightedCount,
    rate_interval,
    resampled_interval,
    resampled_totals,
)
from ranni_models.observations.actions import DODGE
from ranni_models.policies.policy import Policy
from ranni_models.twin.sim.fight import FightState
from ranni_models.twin.sim.rollout import FightTrajectory, play_fights
from ranni_rl.runs.conclusion import Estimate, conclusion
from ranni_rl.runs.files import REPORT
from ranni_rl.runs.report import write_report
from ranni_rl.tasks.boss.run import BossRun

_ABOUT_HP = ("attack_", "phase2_", "damage_")  # prefixes of abilities
_COLUMNS = {
    "win_rate": ("wins", 3),
    "no_hit_rate": ("wins with no hit", 3),
    "time_to_kill_s": ("seconds to kill", 0),
    "damage_taken": ("HP lost", 0),
    "hits_per_1000": ("hits per 1,000", 1),
    "presses_per_1000": ("presses per 1,000", 0),
    "engaged_share": ("near the boss", 2),
    "exits_per_1000": ("exits per 1,000", 2),
}
_MEANINGS = {
    "win_rate": "the share of fights won. Brackets hold 95% intervals.",
    "time_to_kill_s": "the mean length of the fights that it won.",
    "hits_per_1000": "hits taken in 1,000 steps. A step is one decision.",
    "presses_per_1000": "presses of the dodge key in 1,000 steps.",
    "engaged_share": "the share of steps spent within `engage_distance` of him.",
    "exits_per_1000": "times that it left the arena in 1,000 steps.",
}
TwinScores = dict[str, Any]  # each measure, and its NAME_interval


class AbilityRange(Document):
    name: str
    low: float
    high: float
    basis: str


class TwinVerdict(Document):
    real: None = None
    twin: TwinScores
    baselines: dict[str, TwinScores]
    by_attack: tuple[AttackHits, ...] = ()  # the worst first, with no causes
    episodes: int
    parameters: tuple[AbilityRange, ...]  # that the scores rest on, beside the twin's fitted tables
    simulated: bool  # even those tables
    report: str

    @property
    def basis(self) -> str:
        return f"In the twin, NOT the game: {self.episodes:,} episodes, with 95% intervals."

    @property
    def caveat(self) -> str:
        assumed = ", ".join(x.name for x in self.parameters if x.basis == "assumed") or "none"
        kind = "SIMULATED" if self.simulated else "real"
        return (
            f"The boss's moves and the roll's timing are fitted to {kind} recordings. "
            f"Assumed, and drawn afresh for each episode: {assumed}."
        )

    def table(self) -> Table:
        shown = {name: column for name, column in _COLUMNS.items() if name in self.twin}
        rows = [
            [
                label.replace("_", " "),
                *(with_interval(*_estimate(scores, x), n) for x, (_, n) in shown.items()),
            ]
            for label, scores in ({"this policy": self.twin} | self.baselines).items()
        ]
        return Table(["policy", *(title for title, _ in shown.values())], rows)

    def sections(self) -> list[Section]:
        fights = "win_rate" in self.twin
        name, measure = ("win_rate", "win rate") if fights else ("hits_per_1000", "hits per 1,000")
        opening = conclusion(
            _estimate(self.twin, name),
            {f"'{x.replace('_', ' ')}'": _estimate(y, name) for x, y in self.baselines.items()},
            where="In the twin",
            measure=measure,
            digits=_COLUMNS[name][1],
            lower_is_better=not fights,
            if_best="Try it in the game with `rl play`, since the twin is only a simulator.",
        )
        terms = [(_COLUMNS[x][0], meaning) for x, meaning in _MEANINGS.items() if x in self.twin]
        ranges = [list(x.model_dump().values()) for x in self.parameters]
        return [
            opening,
            Section("Scores", [self.basis], self.table(), terms=terms),
            Section("What it rests on", [self.caveat], Table([*AbilityRange.model_fields], ranges)),
        ]

    def print(self) -> None:
        print_table(*self.table(), self.basis)
        print_attacks(self.by_attack, "the twin")
        say(f"\n{self.caveat}")


class Totals(NamedTuple):
    """Of each episode."""

    steps: np.ndarray
    hits: np.ndarray
    presses: np.ndarray
    steps_near_boss: np.ndarray
    exits: np.ndarray
    end: FightState
    hit_by: pl.DataFrame  # the `episode_id` and `boss_anim_id` of each hit


def play_totals(run: BossRun, policy: Policy, episodes: int, max_steps: int, seed: int) -> Totals:
    def count(rows: FightTrajectory) -> np.ndarray:
        near = rows.raw.dist_to_boss <= run.config.engage_distance
        hit, pressed = rows.info.damage_taken > 0, rows.keys[..., DODGE]
        events = np.stack([rows.valid, hit, pressed, near, rows.info.out_of_bounds])
        return (events * rows.valid).sum(axis=-1)

    chunks = play_fights(
        run.fight_params, policy, episodes, seed, max_steps, refill_hp=run.REFILLS_HP
    )
    counts, hits, states = zip(
        *((count(rows), _hit_by(rows), state) for rows, state in chunks), strict=True
    )
    return Totals._make([*np.stack(counts).sum(axis=0), states[-1], pl.concat(hits)])


def _hit_by(rows: FightTrajectory) -> pl.DataFrame:
    hit = (rows.info.damage_taken > 0) & rows.valid
    return pl.DataFrame(
        {"episode_id": hit.nonzero()[0], "boss_anim_id": rows.raw.boss_anim_id[hit]}
    )


def ratio_scores(totals: Totals, seed: int, **ratios: tuple[np.ndarray, np.ndarray]) -> TwinScores:
    """Hits and presses per 1,000 steps, and other ratios given as each episode's part and whole.

    `by_attack` splits the hits. Its moves are not yet named.
    """
    ratios = {
        "hits_per_1000": (1000 * totals.hits, totals.steps),
        "presses_per_1000": (1000 * totals.presses, totals.steps),
    } | ratios
    episodes = pl.DataFrame({"steps": totals.steps}).with_row_index("episode_id")
    scores: TwinScores = {"by_attack": hits_by_attack(totals.hit_by, episodes, None, seed)}
    for name, (part, whole) in ratios.items():
        scores[name], scores[_interval_key(name)] = _ratio(name, part, whole, seed)
    return scores


def judge_in_twin(
    run: BossRun,
    scripts: Mapping[str, Policy],
    score: Callable[[Policy], TwinScores],
    episodes: int,
) -> TwinVerdict:
    """Score the run's policy beside the scripts, and write its report."""
    policies = [run.policy_without_frames, *scripts.values()]
    own, *others = map(score, tracked(policies, "Judging"))
    attacks, *_ = [scores.pop("by_attack") for scores in (own, *others)]
    label = load_profile(run.provenance.boss, find_workspace()).move_label
    verdict = TwinVerdict(
        by_attack=tuple(x.model_copy(update={"label": label(x.boss_anim_id)}) for x in attacks),
        twin=own,
        baselines=dict(zip(scripts, others, strict=True)),
        episodes=episodes,
        parameters=tuple(_parameters(run)),
        simulated=run.provenance.simulated,
        report=str(run.folder / REPORT),
    )
    if run.holds_its_policy:
        write_report(run, verdict.sections())
    return verdict


def _ratio(name: str, part: np.ndarray, whole: np.ndarray, seed: int) -> tuple:
    """Value and interval, from each episode's part and whole. A rate per 1,000 counts events."""
    above, below = resampled_totals(np.stack([part, whole], axis=1), seed).T
    values, episodes = above[below > 0] / below[below > 0], int(np.count_nonzero(whole))
    if not episodes:
        return None, None
    if name.endswith("_per_1000"):
        interval = rate_interval(
            values, WeightedCount.counted(above[0] / 1000, 1000 / below[0]), episodes
        )
    else:
        interval = resampled_interval(values, min(episodes, int(np.count_nonzero(part))))
    return float(values[0]), interval


def _interval_key(name: str) -> str:
    return name.removesuffix("_per_1000") + "_interval"


def _estimate(scores: dict, name: str) -> Estimate:
    return Estimate(scores[name], scores[_interval_key(name)])


def _parameters(run: BossRun) -> list[AbilityRange]:
    every = [AbilityRange(**row) for row in run.assumed_abilities]
    return [x for x in every if not (run.REFILLS_HP and x.name.startswith(_ABOUT_HP))]
