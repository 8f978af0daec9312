"""Training a clone, and evaluating it on unseen episodes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import optax
import polars as pl

from ranni_datasets.episodes.mixing import describe_mixing
from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import is_dodge
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import IS_RANDOM, Selection, clean_episodes
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note
from ranni_datasets.util.settings import Needs, changed_keys, refuse_unused, unused_keys, with_seed
from ranni_features.gaps import Gaps, any_within, bridge_gaps
from ranni_models.artifacts.output import check_model_output, save_model
from ranni_models.artifacts.provenance import Provenance, unseen_episodes
from ranni_models.cloning import presses
from ranni_models.cloning.model import Clone, CloneCard, CloneConfig
from ranni_models.evaluation.metrics import Ratio, Report, bootstrap_metrics, weighted_mean
from ranni_models.evaluation.unknown_moves import UnknownMoves, unknown_moves
from ranni_models.nn.history_training import fit_network, open_history_data
from ranni_models.observations.actions import ATTACK, DODGE, FORWARD, KEYS
from ranni_models.observations.groups import SPACES
from ranni_models.observations.raw import RAW_COLUMNS, keys_down
from ranni_models.runtime import prepare_jax
from ranni_models.twin.fitting.train import MAX_FIT_STEPS, train_twin
from ranni_models.twin.tables import SHIPPED_TWIN, Twin

# Frames cost far more for each row, and one alone shows no motion.
FRAME_DEFAULTS = {"history_steps": 4, "batch_windows": 12, "updates": 800, "learning_rate": 2e-3}
GAP_REACH_S = 0.11
NEEDS = (
    Needs("chunk_steps", "the chunk or events head", lambda x: x.head != "next"),
    Needs("frame_size", "frames among the inputs", lambda x: x.uses_frames),
)
RARE_SHARE = 0.01  # of rows; a player who steers on fewer is taken to hold forward


def train_clone(
    dataset: str | Revision,
    out: Path | str | None = None,
    *,
    test_fold: int | None = 0,
    seed: int = 0,
    config: Mapping[str, Any] | None = None,
    force: bool = False,
    workspace: Workspace = None,
    **included: bool,
) -> Clone:
    """Train a policy to imitate the player. `config` holds keys of `CloneConfig`."""
    prepare_jax()
    settings = with_seed(config, seed)
    usual = FRAME_DEFAULTS if settings.get("inputs", "state") != "state" else {}
    checked = CloneConfig.parse(usual | settings, "The config")
    refuse_unused(unused_keys(changed_keys(dict(checked), dict(CloneConfig())), NEEDS, checked))
    revision = open_dataset(dataset, workspace)
    clean = clean_episodes(revision, **included)
    selection = _demonstrations(clean, checked).outside_fold(test_fold).sample(MAX_FIT_STEPS)
    if mixing := describe_mixing(selection.episodes):
        note(mixing)
    validation = pl.col("episode_id").is_in(selection.validation().ids)
    steps = bridge_gaps(selection.steps(RAW_COLUMNS))
    twin = _twin_for(clean, selection, checked, test_fold)
    others = steps["actions"].explode().drop_nulls().unique().sort()
    keys = (*KEYS, *(action for action in others if action not in KEYS and not is_dodge(action)))
    held, step = keys_down(steps, keys), steps["step"].to_numpy()
    provenance = Provenance.of(selection, test_fold)
    if checked.uses_state:
        provenance = provenance.including(twin.card.provenance)
    task = _task_of(held)
    card = CloneCard(
        kind="clone",
        provenance=provenance,
        config=checked,
        task=task,
        observations=SPACES[task][0],
        keys=keys,
        thresholds=(),
    )
    check_model_output(out, card, force)
    clone = Clone(card, twin, None)

    def loss(outputs: Any, wanted: Any) -> Any:
        logits = outputs.reshape(*outputs.shape[:-1], *clone.output_shape)
        errors = optax.sigmoid_binary_cross_entropy(logits, 1.0 * wanted[0]) * wanted[1]
        return errors.sum(axis=(-1, -2, -3)) / checked.horizon

    scored = _is_scored(steps, provenance.step_hz)
    if gaps := _gaps(steps, scored):
        note(gaps.warning)
    checks = steps.select(validation).to_series().to_numpy()
    with open_history_data(selection, steps, clone.state_of(steps), checked) as rows:
        targets = presses.targets(held, step, checked.head, checked.horizon)
        params = fit_network(clone.network, rows, loss, targets, scored, checks)
    held_out = selection.where(validation)
    probs = replace(clone, params=params).probs(held_out, steps.filter(validation))
    thresholds = presses.tune_thresholds(probs, held[checks], step[checks], provenance.step_hz)
    clone = Clone(card.model_copy(update={"thresholds": tuple(thresholds.tolist())}), twin, params)
    save_model(out, card, clone.save, force)
    return clone


def evaluate_clone(
    folder: Path | str,
    dataset: str | Revision | None = None,
    *,
    seed: int = 0,
    workspace: Workspace = None,
) -> Report:
    """Precision and recall of presses on unseen episodes, for each key that is pressed in them."""
    clone = Clone.load(folder)
    card = clone.card
    unseen = unseen_episodes(
        card.provenance, dataset, lambda x: _demonstrations(x, card.config), workspace
    )
    steps = bridge_gaps(unseen.steps(RAW_COLUMNS))
    read = ~steps["missed"].to_numpy()
    held, step, step_hz = keys_down(steps, card.keys), steps["step"].to_numpy(), unseen.step_hz
    pressed = presses.predicted_presses(clone.probs(unseen, steps), step, np.array(card.thresholds))
    late = presses.before(held, step)
    matches = [
        presses.match(x, held, step, step_hz) for x in (pressed, late & ~presses.before(late, step))
    ]
    listed = []
    for key in np.flatnonzero(matches[0].real[step > 0].any(axis=0)):
        for metric, total in (("precision", "predicted"), ("recall", "real")):
            found, baseline = (
                Ratio(x.right[:, key] & read, getattr(x, total)[:, key] & read) for x in matches
            )
            name = f"{card.keys[key]} {metric}"
            listed.append((name, found, baseline(), "repeat-last; never-press has 0"))
    agrees, repeating, idle = (
        weighted_mean((x == held).all(axis=1), read)
        for x in (clone.keys_down(unseen, steps), late, np.zeros_like(held))
    )
    listed.append(("all keys right", agrees, repeating(), "repeat-last"))
    listed.append(("all keys right", agrees, idle(), "never-press"))
    measures = bootstrap_metrics(listed, steps["episode_id"], seed)
    return Report.of(unseen, measures, _gaps(steps, read), _unknown_moves(clone, steps))


def _is_scored(steps: pl.DataFrame, step_hz: float) -> np.ndarray:
    """Clean rows with known keys, away from any gap that a press could be hidden in."""
    reach_steps = round(GAP_REACH_S * step_hz)
    clean = ~pl.col("flagged") & pl.col("dodge").is_not_null()
    return (
        steps.select(clean & ~any_within("missed", reach_steps, reach_steps)).to_series().to_numpy()
    )


def _gaps(steps: pl.DataFrame, scored: np.ndarray) -> Gaps | None:
    return Gaps.of(len(steps), (~steps["missed"]).sum(), scored.sum())


def _unknown_moves(clone: Clone, steps: pl.DataFrame) -> UnknownMoves | None:
    if not clone.card.config.uses_state:
        return None
    read = steps.filter(~pl.col("flagged")).drop_nulls("boss_anim_id")
    hit = read["damage_taken"].fill_null(0) > 0
    return unknown_moves(clone.twin.moves["boss_anim_id"], read["boss_anim_id"], hit)


def _demonstrations(selection: Selection, config: CloneConfig) -> Selection:
    """Random play has nothing to copy, so it is used only if there is no other."""
    usable = pl.col("presses").is_not_null() & (
        pl.col("video").is_not_null() | (not config.uses_frames)
    )
    found = selection.where(usable).preferring(pl.col("dodge_prob").is_null())
    if found.episodes.is_empty():
        needs = "keys and video" if config.uses_frames else "keys"
        raise RanniError(f"{selection.revision} has no clean episode with {needs}. Record some.")
    return found


def _twin_for(
    clean: Selection, learned: Selection, config: CloneConfig, test_fold: int | None
) -> Twin:
    """Good players are seldom hit, which makes a poor twin, so prefer the shipped one."""
    if config.twin:
        return Twin.load(config.twin)
    shipped = Twin.load(SHIPPED_TWIN)
    random_hits = clean.where(IS_RANDOM).episodes["hits"].sum()
    suits = shipped.card.provenance.suits(learned.boss, learned.step_hz)
    if not config.uses_state or (suits and random_hits < 1000):
        return shipped
    return train_twin(clean.revision, test_fold=test_fold)


def _task_of(held: np.ndarray) -> Any:
    usual = np.arange(DODGE) == FORWARD
    if held[:, ATTACK].any():
        return "fight"
    return "move" if (held[:, :DODGE] != usual).any(axis=1).mean() > RARE_SHARE else "dodge"
