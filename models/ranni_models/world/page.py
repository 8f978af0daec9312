"""A world model's page: its scores, its calibration, and what it expects of each attack."""

from pathlib import Path

import polars as pl

from ranni_datasets.ui.charts import Chart, Colour, Series
from ranni_datasets.ui.page import Section, Table, write_page
from ranni_features import tables
from ranni_features.fights import Fights
from ranni_models.evaluation.intervals import share_interval
from ranni_models.evaluation.metrics import METRIC_HEADER, Report

MIN_ROWS = 5
_AHEAD = "{} to {} s".format(*tables.HIT_AHEAD_S)
_TERMS = (
    ("hit now", "whether the hero is hit before the next step."),
    ("hit ahead", f"whether the hero is hit {_AHEAD} later, which is when a press protects."),
    ("average precision", "how well hits are ranked above other steps. 1 is perfect."),
    ("log loss", "how surprised the model is by what happened. Lower is better."),
    ("effect of a press", "by how much a press lowers the chance of a hit ahead."),
    ("next animation", "the share of the boss's next animations that it names correctly."),
    ("baseline", "a trivial guess's score, or the recorded value that the model should match."),
)


def draw_world(report: Report, rows: pl.DataFrame, fights: Fights, path: Path) -> None:
    """`rows` are the fights' sequences, joined with the model's predictions."""
    expected, hits = rows["p_hit"].sum(), rows["hit"].sum()
    scores = Section(
        "Scores",
        [f"{report.basis}."],
        Table(METRIC_HEADER, report.rows()),
        lead=f"The model expected {expected:,.0f} hits, and {hits:,} were recorded.",
        warnings=report.warnings,
        terms=_TERMS,
    )
    calibration = Section(
        "Can its probabilities be taken at face value?",
        ["Steps are grouped by the model's probability. Ideally, the dots lie on the line."],
        charts=[_calibration(rows, "hit", "Hit now"), _calibration(rows, "hit_ahead", "Hit ahead")],
    )
    anim_ids = tables.strikes(fights)["boss_anim_id"].unique().sort()
    text = (
        f"The chance of a hit {_AHEAD} after each moment. Lines are the model's, and dots are the "
        f"recorded rates, with 95% intervals, where there are {MIN_ROWS} steps or more."
    )
    attacks = Section("Attacks", [text], charts=[_attack(rows, x, fights) for x in anim_ids])
    write_page(path, "World model", [scores, calibration, *[attacks] * bool(len(anim_ids))])


def _recorded(label: str, rows: pl.DataFrame, x: pl.Expr, event: str, colour: Colour) -> Series:
    """The rate of `event` in each `group` of rows, at the mean of `x`."""
    groups = rows.group_by("group").agg(event, x=x.mean()).sort("group")
    groups = groups.filter(pl.col(event).list.len() >= MIN_ROWS)
    bounds = [share_interval(events.to_numpy()) for events in groups[event]]
    low, high = ([pair[side] for pair in bounds] for side in (0, 1))
    rates = groups[event].list.mean()
    return Series(label, groups["x"], rates, low, high, style="points", colour=colour)


def _calibration(rows: pl.DataFrame, event: str, title: str) -> Chart:
    prob = pl.col(f"p_{event}")
    series = [
        _recorded("recorded", rows.with_columns(group=(10 * prob).floor()), prob, event, "blue"),
        Series("perfect", (0, 1), (0, 1), style="dashed", colour="grey"),
    ]
    axes = "the model's probability", "recorded rate"
    return Chart(series, *axes, title=title, y_range=(0, 1), percent=True)


def _attack(rows: pl.DataFrame, anim_id: int, fights: Fights) -> Chart:
    rows = rows.filter(boss_anim_id=anim_id).with_columns(group="move_step")
    time_s = (pl.col("group") / fights.step_hz).round(2)
    means = rows.group_by("group").agg(pl.col("^p_hit_ahead_with.*$").mean(), pl.len())
    means = means.filter(pl.col("len") >= MIN_ROWS).sort("group").with_columns(time_s=time_s)
    cases: list[tuple[bool, str, str, Colour]] = [
        (False, "no press", "p_hit_ahead_without_dodge", "orange"),
        (True, "press", "p_hit_ahead_with_dodge", "blue"),
    ]
    series = []
    for pressed, case, column, colour in cases:
        series += [
            Series(f"model, {case}", means["time_s"], means[column], colour=colour),
            _recorded(f"recorded, {case}", rows.filter(dodge=pressed), time_s, "hit_ahead", colour),
        ]
    axes, title = ("seconds into the attack", "chance of a hit"), fights.profile.move_label(anim_id)
    return Chart(series, *axes, title=title, y_range=(0, 1), percent=True)
