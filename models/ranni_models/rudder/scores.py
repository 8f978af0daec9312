"""Checking RUDDER against dodge windows on unseen episodes, and drawing an episode's credit."""

from pathlib import Path

import polars as pl

from ranni_datasets.outputs import check_outputs, output_file, stored_files
from ranni_datasets.revision import Revision
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.charts import Chart, Mark, Series
from ranni_datasets.ui.page import Section, write_page
from ranni_features.windows import dodge_windows
from ranni_models.artifacts.folder import EVAL_COMMAND
from ranni_models.evaluation.holdout import open_holdout
from ranni_models.evaluation.metrics import Report, bootstrap_metrics, weighted_mean
from ranni_models.rudder.model import Rudder

CREDIT_COMMAND = "models credit"
STEPS_A_PANEL = 256
MAX_PANELS = 16


def evaluate_rudder(
    model: Rudder | Path | str,
    dataset: str | Revision | None = None,
    *,
    page: Path | str | None = None,
    seed: int = 0,
    force: bool = False,
    workspace: Workspace = None,
) -> Report:
    """Compare the credit of presses inside and outside windows measured on the unseen episodes."""
    inputs = () if isinstance(model, Rudder) else stored_files(model)
    check_outputs({EVAL_COMMAND: page}, force=force, inputs=inputs)
    model = Rudder.load(model)
    holdout = open_holdout(model.card.provenance, dataset, workspace=workspace)
    credited = model.predict_rows(holdout.steps)
    windows = dodge_windows(holdout.selection).table.select(
        "boss_anim_id",
        move_step=pl.int_ranges("press_from_step", pl.col("press_to_step") + 1),
        inside=True,
    )
    cell = ["boss_anim_id", "move_step"]
    scored = holdout.labelled.filter(holdout.logged.scored)
    presses = (
        scored.filter("dodge")
        .join(credited, on=["episode_id", "step"], maintain_order="left")
        .join(windows.explode("move_step").unique(), on=cell, how="left", maintain_order="left")
    )
    credit, inside = presses["credit"].to_numpy(), presses["inside"].is_not_null().to_numpy()
    reward = -1.0 * presses["hit"].to_numpy()
    listed = [
        (name, weighted_mean(credit, among), weighted_mean(reward, among)(), "its own reward")
        for name, among in (
            ("credit of a press inside a window", inside),
            ("credit of a press outside", ~inside),
        )
    ]
    if page is not None:
        with output_file(page, EVAL_COMMAND, force=force) as scratch:
            _draw(credited.filter(pl.col("episode_id") == credited["episode_id"][0]), scratch)
    unknown = holdout.unknown_moves(model.tables.boss_anim_ids)
    metrics = bootstrap_metrics(listed, presses["episode_id"], seed)
    return Report.of(holdout.selection, metrics, holdout.gaps, unknown)


def draw_credit(episode: pl.DataFrame, path: Path | str, *, force: bool = False) -> None:
    """Draw what `Rudder.credit` returns."""
    with output_file(path, CREDIT_COMMAND, force=force) as scratch:
        _draw(episode, scratch)


def _draw(episode: pl.DataFrame, path: Path) -> None:
    shown = episode.head(MAX_PANELS * STEPS_A_PANEL)
    text = (
        "Credit is the blame for hits, moved to the steps that made them likely. It falls as an "
        "attack begins, and rises at a press that will dodge it. "
        f"It sums to {episode['credit'].sum():.1f}, with {episode['hit'].sum()} hits."
    )
    cut = [f"Only the first {len(shown):,} steps are drawn."] * (len(shown) < len(episode))
    sections = [
        Section(f"Steps {rows['step'][0]:,} to {rows['step'][-1]:,}", charts=[_credit_chart(rows)])
        for rows in shown.iter_slices(STEPS_A_PANEL)
    ]
    about = Section(f"Episode {episode['episode_id'][0]}", [text, *cut])
    write_page(path, "RUDDER", [about, *sections])


def _credit_chart(rows: pl.DataFrame) -> Chart:
    idle, pressed = (
        rows.filter(pl.col("dodge").fill_null(False) == x).select("step", "credit")
        for x in (False, True)
    )
    series = [
        Series("at a press", *pressed, style="points", colour="green"),
        Series("at other steps", *idle, style="bars", colour="blue"),
    ]
    marks = [Mark("hit", step, colour="red") for step in rows.filter("hit")["step"]]
    first = rows["step"][0]
    span = (first - 1, first + STEPS_A_PANEL)
    return Chart(series, "step", "credit, in hits", marks=marks, x_range=span)
