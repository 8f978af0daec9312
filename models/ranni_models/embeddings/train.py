"""Fitting the foresight model to a dataset's videos, and scoring it on unseen ones."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import Selection, clean_episodes
from ranni_datasets.splits import validation_ids
from ranni_datasets.storage.store import Workspace
from ranni_models.artifacts.output import check_model_output, save_model
from ranni_models.artifacts.provenance import Provenance
from ranni_models.embeddings import lstm
from ranni_models.embeddings.cache import Embeddings, usual_encoder
from ranni_models.embeddings.encoder import FrameEncoder
from ranni_models.embeddings.foresight import KIND, Foresight, ForesightCard, ForesightConfig
from ranni_models.evaluation.metrics import Report, bootstrap_metrics, weighted_mean
from ranni_models.nn.train import EpisodeRows, fit_sequences

CONFIG = ForesightConfig(
    width=512,
    depth=3,
    updates=200,
    window_steps=16,
    batch_windows=16,
    learning_rate=1e-3,
    weight_decay=0.1,
)
MAX_STEPS = 500_000  # 770 MB of the small model's embeddings
PRIOR_ROWS = 20_000
BASELINE = "same as the last frame"


class EmbeddedRows(NamedTuple):
    embeddings: np.ndarray
    episode_ids: pl.Series
    step: np.ndarray  # from 0 in each unbroken run of frames
    usable: np.ndarray  # whether the row follows the last, and neither is flagged


def train_foresight(
    dataset: str | Revision,
    out: Path | str | None = None,
    *,
    seed: int = 0,
    config: Mapping[str, Any] | None = None,
    test_fold: int | None = 0,
    force: bool = False,
    workspace: Workspace = None,
    **included: bool,
) -> Foresight:
    """Fit to the episodes outside `test_fold`, with the encoder that `models embed` used."""
    if (checked := CONFIG.changed(seed, config)).members != 1:
        raise RanniError("A foresight model is not an ensemble. Leave out members.")
    revision = open_dataset(dataset, workspace)
    selection = _with_video(clean_episodes(revision, **included).outside_fold(test_fold))
    if len(selection.ids) < 2:
        raise RanniError(
            f"{revision} has {len(selection.ids)} usable episodes with a video outside the test "
            "fold, and fitting needs 2. Record more with `rl udp-play --record NAME`."
        )
    encoder = FrameEncoder(**usual_encoder(revision).model_dump())
    card = ForesightCard(
        kind=KIND,
        provenance=_provenance(selection, test_fold),
        config=checked,
        encoder=encoder.choice,
        encoder_fingerprint=encoder.fingerprint,
        embedding_width=encoder.width,
    )
    check_model_output(out, card, force)
    model = fit_foresight(card, _sequences(selection, encoder))
    save_model(out, card, model.save, force)
    return model


def evaluate_foresight(
    model: Foresight | Path | str,
    dataset: str | Revision | None = None,
    *,
    seed: int = 0,
    workspace: Workspace = None,
) -> Report:
    """Predict each next frame of the unseen episodes, with the carry kept as in live play."""
    model = Foresight.load(model)
    revision = open_dataset(dataset or model.card.provenance.reference, workspace)
    unseen = _with_video(
        model.card.provenance.unseen(clean_episodes(revision).with_video(), workspace)
    )
    if unseen.episodes.is_empty():
        raise RanniError(
            f"{revision} has no episode with a video that the model was not fitted to. "
            "Name other recordings with --dataset, or train with another test fold."
        )
    model.require_encoder(encoder := FrameEncoder(**model.card.encoder.model_dump()))
    embeddings, ids, step, usable = _sequences(unseen, encoder)
    predicted, scored = model.predict(embeddings, step)[:-1], usable[1:]
    listed = []
    for name, error in (("cosine error", lstm.cosine_error), ("squared error", lstm.squared_error)):
        model_loss, baseline = (
            weighted_mean(1000 * error(x, embeddings[1:]), scored)
            for x in (predicted, embeddings[:-1])
        )
        listed += [
            (f"{name} x 1,000", model_loss, baseline(), BASELINE),
            (f"{name}, relative", partial(_relative, model_loss, baseline), 1, BASELINE),
        ]
    return Report.of(unseen, bootstrap_metrics(listed, ids[1:], seed))


def _relative(loss: Callable, baseline: Callable, weight: np.ndarray) -> float:
    return loss(weight) / max(baseline(weight), 1e-9)


def _with_video(selection: Selection) -> Selection:
    return selection.with_video().sample(MAX_STEPS)


def _provenance(selection: Selection, test_fold: int | None) -> Provenance:
    """Over UDP a step lasts as long as its key is held, so episodes may differ in rate."""
    typical = selection.episodes.with_columns(pl.col("step_hz").median())
    return Provenance.of(Selection(selection.revision, typical), test_fold)


def _sequences(selection: Selection, encoder: FrameEncoder) -> EmbeddedRows:
    stored = Embeddings(selection, encoder)
    follows = (pl.col("step").diff() == 1) & (pl.col("episode_id") == pl.col("episode_id").shift())
    rows = stored.rows.with_columns(follows=follows.fill_null(False)).with_columns(
        step=pl.int_range(pl.len()).over((~pl.col("follows")).cum_sum()),
        usable=pl.col("follows") & ~pl.col("flagged") & ~pl.col("flagged").shift(fill_value=True),
    )
    if not rows["usable"].any():
        raise RanniError(f"{selection.revision} has no two unflagged frames in a row. Record more.")
    return EmbeddedRows(
        stored.matrix(), rows["episode_id"], rows["step"].to_numpy(), rows["usable"].to_numpy()
    )


def fit_foresight(card: ForesightCard, sequences: EmbeddedRows) -> Foresight:
    embeddings, ids, step, usable = sequences
    config, validation = card.config, ids.is_in(validation_ids({*ids})).to_numpy()
    prior = _fit_prior(embeddings, step, np.flatnonzero(usable & ~validation))

    def loss(params: lstm.Params, rows: tuple[Any, Any], first: jax.Array) -> jax.Array:
        target, scored = rows[0][1:], rows[1][1:]
        carry, first = lstm.initial_carry(params, first.shape[1]), first.at[0].set(True)
        _, predicted = lstm.predict_next(params, prior, carry, rows[0][:-1], first[:-1])
        errors = lstm.squared_error(predicted, target) + lstm.cosine_error(predicted, target)
        return (errors * scored).mean() / prior.change_std**2

    def init_params(key: jax.Array) -> lstm.Params:
        return lstm.init_params(key, embeddings.shape[1], config.width, config.depth)

    def episode_rows(rows: np.ndarray) -> EpisodeRows:
        return EpisodeRows((embeddings[rows], usable[rows]), step[rows])

    parts = [lambda: episode_rows(~validation)]
    members = fit_sequences(loss, init_params, parts, episode_rows(validation), config)
    model = Foresight(card, jax.tree.map(lambda stacked: stacked[0], members), prior)
    return _shrunk(model, embeddings[validation], step[validation], usable[validation])


def _neighbours(embeddings: np.ndarray, step: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """For each row: the embedding before the last, the last, and its own."""
    return [embeddings[x] for x in (rows - 1 - (step[rows] > 1), rows - 1, rows)]


def _fit_prior(embeddings: np.ndarray, step: np.ndarray, rows: np.ndarray) -> lstm.Prior:
    if not len(rows):
        raise RanniError("Every step outside the validation episodes is flagged. Record more.")
    before, last, target = _neighbours(embeddings, step, rows[:: -(-len(rows) // PRIOR_ROWS)])
    mean = last.mean(axis=0)
    directions = np.stack([before - last, mean - last]).reshape(2, -1)
    pulls = np.linalg.lstsq(directions @ directions.T, directions @ (target - last).ravel())[0]
    std, change_std = (np.sqrt(np.square(x).mean() + 1e-10) for x in (last - mean, target - last))
    return lstm.Prior(mean, std, change_std, pulls)


def _shrunk(
    model: Foresight, embeddings: np.ndarray, step: np.ndarray, usable: np.ndarray
) -> Foresight:
    """Shrink the LSTM's output by least squares on these rows, as it overfits on little data."""
    before, last, target = _neighbours(embeddings, step, rows := np.flatnonzero(usable))
    linear = model.prior.predict(before, last)
    added = model.predict(embeddings, step)[rows - 1] - linear
    share = np.clip(np.vdot(added, target - linear) / (np.vdot(added, added) + 1e-20), 0, 1)
    return replace(model, prior=model.prior._replace(change_std=share * model.prior.change_std))
