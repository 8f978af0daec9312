"""Foresight, a dynamics model of frame embeddings: saving, loading and predicting."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from pydantic import Field, PositiveInt

from ranni_datasets.errors import RanniError
from ranni_models.artifacts.checkpoint import load_tree, save_tree
from ranni_models.artifacts.folder import PARAMS_NAME, ModelCard, saving
from ranni_models.embeddings import lstm
from ranni_models.embeddings.config import EncoderChoice
from ranni_models.embeddings.encoder import FrameEncoder
from ranni_models.nn.packing import run_chunks
from ranni_models.nn.train import SequenceConfig
from ranni_models.runtime import prepare_jax

KIND = "foresight"

_predict_next = jax.jit(lstm.predict_next)


class ForesightConfig(SequenceConfig):
    depth: int = Field(ge=1, le=16)


class ForesightCard(ModelCard):
    config: ForesightConfig
    encoder: EncoderChoice
    encoder_fingerprint: str
    embedding_width: PositiveInt


@dataclass(frozen=True)
class Foresight:
    card: ForesightCard
    params: lstm.Params
    prior: lstm.Prior

    def save(self, folder: Path) -> None:
        with saving(folder, self.card):
            save_tree((self.params, self.prior), folder / PARAMS_NAME)

    @classmethod
    def load(cls, folder: Self | Path | str) -> Self:
        if not isinstance(folder, Path | str):
            return folder
        prepare_jax()
        card = ForesightCard.of_folder(folder, KIND)
        sizes = card.embedding_width, card.config.width, card.config.depth
        like = jax.eval_shape(lambda key: lstm.init_params(key, *sizes), jax.random.key(0))
        prior = lstm.Prior(*map(np.empty, (card.embedding_width, (), (), 2)))
        return cls(card, *load_tree((like, prior), Path(folder) / PARAMS_NAME))

    def require_encoder(self, encoder: FrameEncoder) -> None:
        if encoder.fingerprint != self.card.encoder_fingerprint:
            raise RanniError(
                f"The foresight model learned from other embeddings ({self.card.encoder}) than "
                f"these ({encoder.choice}). Use its encoder and image size, or train it again."
            )

    def advance(self, carry: tuple | None, embedding: np.ndarray) -> tuple[tuple, np.ndarray]:
        """The next carry, and the prediction. An episode begins with a carry of None."""
        first = np.full((1, 1), carry is None)
        before = carry or jax.device_put(lstm.initial_carry(self.params, 1))
        after, predicted = _one_step(*self._on_device, before, embedding, first)
        return after, np.asarray(predicted)

    def predict(self, embeddings: np.ndarray, step: np.ndarray | None = None) -> np.ndarray:
        """Row t is the prediction of row t + 1. `step` counts from 0 in each episode."""
        advance = partial(_predict_next, *self._on_device)
        step = np.arange(len(embeddings)) if step is None else step
        return run_chunks(advance, partial(lstm.initial_carry, self.params), step, embeddings)

    @cached_property
    def _on_device(self) -> tuple[lstm.Params, lstm.Prior]:
        return jax.device_put((self.params, self.prior))


@jax.jit
def _one_step(
    params: lstm.Params, prior: lstm.Prior, carry: tuple, embedding: Any, first: Any
) -> tuple[tuple, jax.Array]:
    carry, predicted = lstm.predict_next(params, prior, carry, embedding[None, None], first)
    return carry, predicted[0, 0]
