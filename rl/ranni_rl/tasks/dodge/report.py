"""The sections that a verdict on recordings adds to a run's report."""

import numpy as np
import polars as pl

from ranni_datasets.ui.charts import BLUE, GREY, RED, attack_panels, chart, panels
from ranni_datasets.ui.page import Section, Table
from ranni_features.runs import label_fight
from ranni_models.twin.record import trajectory_rows
from ranni_models.twin.sim.dodge import Trajectory
from ranni_rl.tasks.boss.run import BossRun
from ranni_rl.tasks.dodge.verdict import SCORE_HEADER, Verdict

MAX_ATTACK_PANELS = 24


def verdict_section(verdict: Verdict) -> Section:
    figure, (axes,) = panels(1, width_in=9, height_in=2.8)
    recorded = "simulated recordings" if verdict.simulated else "real recordings"
    places = np.arange(len(verdict.by_name))
    for side, label, colour, offset in (
        ("real", recorded, BLUE, -0.19),
        ("twin", "twin", GREY, 0.19),
    ):
        scores = [getattr(both, side) for both in verdict.by_name.values()]
        hits = np.array([score.hits_per_1000 for score in scores], float)
        bounds = np.array([score.hits_interval or (np.nan, np.nan) for score in scores]).T
        axes.barh(
            places + offset, hits, 0.36, xerr=np.abs(bounds - hits), color=colour, label=label
        )
    axes.set_yticks(places, list(verdict.by_name))
    axes.set_xlabel("hits per 1,000 steps, with 95% intervals (lower is better)")
    axes.invert_yaxis()
    axes.legend(frameon=False)
    table = Table(SCORE_HEADER, verdict.rows())
    return Section(
        "Verdict",
        [verdict.basis, verdict.twin_check, *verdict.warnings],
        table,
        chart=chart(figure),
    )


def timing_section(run: BossRun, in_twin: Trajectory, recorded: pl.DataFrame) -> Section:
    played = label_fight(trajectory_rows(in_twin), run.twin.card.hero)
    presses, hits = _share_by_step(played, "dodge"), _share_by_step(recorded, "hit")
    attacks = run.twin.strikes.group_by("boss_anim_id").agg(pl.col("hits").sum())
    attacks = attacks.sort("hits", "boss_anim_id", descending=True).head(MAX_ATTACK_PANELS)
    figure, grid = attack_panels(attacks["boss_anim_id"])
    for anim_id, axes in grid.items():
        for shares, colour, label in ((presses, BLUE, "press"), (hits, RED, "hit")):
            rows = shares.filter(pl.col("boss_anim_id") == anim_id)
            heights = np.bincount(rows["move_step"], rows["share"], 1)
            edges = np.arange(len(heights) + 1) - 0.5
            axes.stairs(heights, edges, fill=True, color=colour, alpha=0.75, label=label)
    figure.axes[0].legend(frameon=False)
    text = (
        "Blue is how often the policy presses at each step of an attack, in the twin. Red is how "
        "often the attack hit there, in the recordings. A press protects 2 to 5 steps later."
    )
    return Section("When it presses, and when attacks land", [text], chart=chart(figure))


def _share_by_step(fight: pl.DataFrame, event: str) -> pl.DataFrame:
    """Steps that few runs of a move reach are left out, as their shares are noise."""
    cell = ["boss_anim_id", "move_step"]
    shares = (
        fight.filter(~pl.col("uncertain"))
        .group_by(cell)
        .agg(share=pl.col(event).mean(), rows=pl.len())
        .sort(cell)
    )
    return shares.filter(pl.col("rows") >= 0.1 * pl.col("rows").max().over("boss_anim_id"))
