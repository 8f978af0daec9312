"""Evaluating a world model on unseen episodes, against trivial baselines."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ranni_datasets.outputs import check_outputs, output_file, stored_files
from ranni_datasets.revision import Revision
from ranni_datasets.storage.store import Workspace
from ranni_features import tables
from ranni_features.fights import Fights
from ranni_features.runs import FIGHT_COLUMNS
from ranni_models.artifacts.folder import EVAL_COMMAND
from ranni_models.evaluation.holdout import open_holdout
from ranni_models.evaluation.intervals import FEW
from ranni_models.evaluation.metrics import Metric, Ratio, Report, bootstrap_metrics, weighted_mean
from ranni_models.world.model import WorldModel
from ranni_models.world.page import draw_world


def evaluate_world(
    model: WorldModel | Path | str,
    dataset: str | Revision | None = None,
    *,
    page: Path | str | None = None,
    seed: int = 0,
    force: bool = False,
    workspace: Workspace = None,
) -> Report:
    """Score the model, and draw its calibration and each attack on `page` if that is given."""
    inputs = () if isinstance(model, WorldModel) else stored_files(model)
    check_outputs({EVAL_COMMAND: page}, force=force, inputs=inputs)
    model = WorldModel.load(model)
    holdout = open_holdout(model.card.provenance, dataset, workspace=workspace)
    fights = Fights(holdout.selection, holdout.profile, holdout.selection.step_hz, FIGHT_COLUMNS)
    predictions = model.predict_rows(holdout.steps).rename({"next_anim_id": "predicted_anim_id"})
    rows = pl.concat(tables.sequences(fights)).join(
        predictions, on=["episode_id", "step"], maintain_order="left"
    )
    rows = rows.filter(
        ~pl.col("flagged"), ~pl.col("flagged").shift(-1), pl.col("hit_ahead").is_not_null()
    )
    report = Report.of(
        holdout.selection,
        _measures(rows, seed),
        holdout.gaps_for(len(rows)),
        holdout.unknown_moves(model.tables.boss_anim_ids),
    )
    if page is not None:
        with output_file(page, EVAL_COMMAND, force=force) as scratch:
            draw_world(report, rows, fights, scratch)
    return report


def average_precision(happened: np.ndarray, prob: np.ndarray) -> Callable[[np.ndarray], float]:
    """As a function of each row's weight. Equal probabilities share one threshold."""
    hits = np.flatnonzero(happened)
    thresholds = np.unique(-prob[hits])  # Precision counts only where recall rises.
    level, levels = thresholds.searchsorted(-prob), len(thresholds) + 1

    def weighted(weight: np.ndarray) -> float:
        found = np.bincount(level[hits], weight[hits], levels)
        flagged = np.bincount(level, weight, levels).cumsum()
        return float(found @ (found.cumsum() / flagged.clip(1e-9)) / max(found.sum(), 1e-9))

    return weighted


def _measures(rows: pl.DataFrame, seed: int) -> list[Metric]:
    x = {column.name: column.to_numpy() for column in rows.drop("episode_id")}
    hit, ahead, pressed = x["hit"], x["hit_ahead"], x["dodge"]
    next_id, change = x["next_anim_id"], x["next_distance"] - x["dist_to_boss"]
    changed = next_id != x["boss_anim_id"]

    def log_loss(prob: Any) -> Ratio:
        return weighted_mean(-np.log(np.where(hit, prob, 1 - prob).clip(1e-9)))

    now_ap = average_precision(hit, x["p_hit"])
    ahead_ap = average_precision(ahead, x["p_hit_ahead"])
    effect = weighted_mean(x["p_hit_ahead_without_dodge"] - x["p_hit_ahead_with_dodge"])
    measured_effect = weighted_mean(ahead, ~pressed)() - weighted_mean(ahead, pressed)()
    accuracy = weighted_mean(x["predicted_anim_id"] == next_id)
    at_changes = weighted_mean(x["next_other_anim_id"] == next_id, changed)
    commonest = weighted_mean(next_id == rows.filter(changed)["next_anim_id"].mode().min(), changed)
    distance_error = weighted_mean(np.abs(x["dist_change"] - change))
    listed = [
        ("hit now: average precision", now_ap, hit.mean(), "constant"),
        ("hit now: log loss", log_loss(x["p_hit"]), log_loss(hit.mean())(), "constant"),
        ("hit now: mean probability", weighted_mean(x["p_hit"]), hit.mean(), "recorded rate"),
        ("hit ahead: average precision", ahead_ap, ahead.mean(), "constant"),
        ("hit ahead: effect of a press", effect, measured_effect, "measured effect"),
        ("next animation: all steps", accuracy, 1 - changed.mean(), "no change"),
        ("next animation: at changes", at_changes, commonest(), "commonest move"),
        ("distance: mean error", distance_error, np.abs(change).mean(), "no change"),
    ]
    measures = bootstrap_metrics(listed, rows["episode_id"], seed)
    # With only a few hits, a bootstrap interval for these would be far too narrow.
    unbounded = ("average precision", "log loss") if hit.sum() < FEW else ()
    return [
        x.model_copy(update={"interval": None}) if x.name.endswith(unbounded) else x
        for x in measures
    ]
