"""The world model over embeddings: its folder, and its predictions."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from pydantic import Field, PositiveInt

from ranni_datasets.errors import RanniError
from ranni_models.checkpoint import load_tree, save_tree
from ranni_models.fitting import FitConfig
from ranni_models.folder import CARD_NAME, ModelCard, require_kind
from ranni_models.lanes import pack_lanes
from ranni_models.runtime import prepare_jax
from ranni_models.sight import lstm
from ranni_models.sight.encoder import FrameEncoder
from ranni_models.sight.settings import EncoderChoice

KIND = "foresight"
WEIGHTS = "weights.safetensors"
STRETCH_STEPS = 64  # predicted at once, which bounds the memory

_predict_next = jax.jit(lstm.predict_next)


class ForesightConfig(FitConfig):
    depth: int = Field(ge=1, le=16)


class ForesightCard(ModelCard):
    config: ForesightConfig
    encoder: EncoderChoice
    encoder_fingerprint: str
    embedding_width: PositiveInt


@dataclass(frozen=True)
class Foresight:
    card: ForesightCard
    weights: lstm.Weights
    scale: lstm.Scale

    def save(self, folder: Path) -> None:
        (folder / CARD_NAME).unlink(missing_ok=True)
        save_tree((self.weights, self.scale), folder / WEIGHTS)
        self.card.save(folder / CARD_NAME)  # last, so a folder that has one is complete

    @classmethod
    def load(cls, folder: Self | Path | str) -> Self:
        if not isinstance(folder, Path | str):
            return folder
        prepare_jax()
        require_kind(folder, KIND)
        card = ForesightCard.load(Path(folder) / CARD_NAME)
        sizes = card.embedding_width, card.config.width, card.config.depth
        like = jax.eval_shape(lambda key: lstm.blank_weights(key, *sizes), jax.random.key(0))
        scale = lstm.Scale(np.empty(card.embedding_width), np.empty(()))
        return cls(card, *load_tree((like, scale), Path(folder) / WEIGHTS))

    def require_encoder(self, encoder: FrameEncoder) -> None:
        if encoder.fingerprint != self.card.encoder_fingerprint:
            raise RanniError(
                f"The foresight model learned from other embeddings ({self.card.encoder}) than "
                f"these ({encoder.choice}). Use its encoder and image size, or train it again."
            )

    def advance(self, carry: tuple | None, embedding: np.ndarray) -> tuple[tuple, Any]:
        """The next carry and the prediction. It returns at once, and works in the background."""
        return self._advance(carry or self._blank_carry, embedding)

    def predict(self, embeddings: np.ndarray, step: np.ndarray | None = None) -> np.ndarray:
        """Row t is the prediction of row t + 1. `step` counts from 0 in each episode."""
        lanes = pack_lanes(np.arange(len(embeddings)) if step is None else step)
        carry, stretches = lstm.blank_carry(self.weights, lanes.rows.shape[1]), []
        for start in range(0, len(lanes.rows), STRETCH_STEPS):
            times = slice(start, start + STRETCH_STEPS)
            inputs = embeddings[lanes.rows[times]], lanes.first[times]
            carry, predicted = _predict_next(*self._on_device, carry, *inputs)
            stretches.append(predicted)
        return lanes.to_rows(np.concatenate(stretches))

    @cached_property
    def _on_device(self) -> tuple[lstm.Weights, lstm.Scale]:
        return jax.device_put((self.weights, self.scale))

    @cached_property
    def _blank_carry(self) -> tuple:
        return lstm.blank_carry(self.weights, 1)

    @cached_property
    def _advance(self) -> Any:
        return partial(_one_step, *self._on_device)


@jax.jit
def _one_step(
    weights: lstm.Weights, scale: lstm.Scale, carry: tuple, embedding: jax.Array
) -> tuple[tuple, jax.Array]:
    never = jax.numpy.zeros((1, 1), bool)
    carry, predicted = lstm.predict_next(weights, scale, carry, embedding[None, None], never)
    return carry, predicted[0, 0]
