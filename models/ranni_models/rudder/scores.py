"""Checking RUDDER against dodge windows on unseen episodes, and drawing an episode's credit."""

from pathlib import Path

import numpy as np
import polars as pl

from ranni_datasets.outputs import check_outputs, output_file, stored_files
from ranni_datasets.revision import Revision
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.charts import BLUE, GREEN, RED, chart, panels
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
    parts = list(episode.head(MAX_PANELS * STEPS_A_PANEL).iter_slices(STEPS_A_PANEL))
    figure, grid = panels(len(parts), width_in=11, height_in=1.7)
    for axes, rows in zip(grid, parts, strict=True):
        axes.bar(rows["step"], rows["credit"], width=1, color=np.where(rows["dodge"], GREEN, BLUE))
        for event, height, marker, colour in (("dodge", 1.1, "v", GREEN), ("hit", -1.3, "x", RED)):
            steps = rows.filter(event)["step"]
            axes.plot(steps, [height] * len(steps), marker, color=colour, markersize=4)
        axes.set(
            xlim=(rows["step"][0] - 1, rows["step"][0] + STEPS_A_PANEL), ylabel="credit, in hits"
        )
    grid[-1].set_xlabel("step")
    text = (
        "Triangles are presses, with their credit in green, and crosses are hits. Credit falls as "
        "an attack begins and rises at a press that will dodge it. "
        f"It sums to {episode['credit'].sum():.1f}."
    )
    write_page(
        path,
        "RUDDER",
        [Section(f"Episode {episode['episode_id'][0]}", [text], chart=chart(figure))],
    )
