"""A world model's page: its scores, its calibration, and what it expects of each attack."""

from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from ranni_datasets.ui.charts import BLUE, GREEN, GREY, RED, attack_panels, chart, panels
from ranni_datasets.ui.page import Section, Table, write_page
from ranni_models.evaluation.metrics import METRIC_HEADER, Report

MIN_ROWS = 5


def draw_world(report: Report, rows: pl.DataFrame, strikes: pl.DataFrame, path: Path) -> None:
    attacks = (
        "By step of the attack: the probability of a hit 2 to 5 steps later without a press (blue) "
        "and with one (green), and the share of recorded rows with a hit at that step (red)."
    )
    sections = [
        Section("Scores", [f"{report.basis}."], Table(METRIC_HEADER, report.rows())),
        Section(
            "Calibration",
            ["The grey line is perfect calibration."],
            chart=chart(_calibration(rows)),
        ),
    ]
    if len(strikes):
        sections.append(Section("Attacks", [attacks], chart=chart(_attacks(rows, strikes))))
    write_page(path, "World model", sections)


def _calibration(rows: pl.DataFrame) -> Figure:
    figure, grid = panels(2, width_in=7, height_in=3, columns=2)
    for axes, event in zip(grid, ("hit", "hit_ahead"), strict=True):
        bins = (
            rows.group_by(bin=(10 * pl.col(f"p_{event}")).floor())
            .agg(pl.col(f"p_{event}", event).mean(), pl.len())
            .filter(pl.col("len") >= MIN_ROWS)
            .sort("bin")
        )
        error = 2 * (bins[event] * (1 - bins[event]) / bins["len"]).sqrt()
        axes.plot([0, 1], [0, 1], color=GREY)
        axes.errorbar(bins[f"p_{event}"], bins[event], error, marker="o", color=BLUE)
        axes.set(title=event.replace("_", " "), xlabel="predicted", ylabel="recorded")
    return figure


def _attacks(rows: pl.DataFrame, strikes: pl.DataFrame) -> Figure:
    lines = {"p_hit_ahead_without_dodge": BLUE, "p_hit_ahead_with_dodge": GREEN}
    by_step = rows.group_by("boss_anim_id", "move_step").agg(pl.col(*lines, "hit").mean(), pl.len())
    figure, grid = attack_panels(strikes["boss_anim_id"].unique().sort())
    for anim_id, axes in grid.items():
        steps = by_step.filter(pl.col("len") >= MIN_ROWS, boss_anim_id=anim_id).sort("move_step")
        axes.bar(steps["move_step"], steps["hit"], width=1, color=RED, alpha=0.6)
        for name, colour in lines.items():
            axes.plot(steps["move_step"], steps[name], color=colour)
    return figure
