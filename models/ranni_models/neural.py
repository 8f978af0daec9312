"""What the world model and RUDDER have in common: weights over the shared encoder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
import polars as pl

from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import Selection, all_episodes
from ranni_datasets.store import Workspace
from ranni_features.runs import FIGHT_COLUMNS
from ranni_models.checkpoint import load_arrays, load_tree, save_tree
from ranni_models.encoder import Vocabulary
from ranni_models.fitting import FitConfig, Recorded, encode_for_fitting, fit_sequences
from ranni_models.folder import CARD_NAME, ModelCard, check_writable, require_kind, saving
from ranni_models.provenance import Provenance
from ranni_models.runtime import prepare_jax


class NeuralCard(ModelCard):
    config: FitConfig


@dataclass(frozen=True)
class NeuralModel:
    KIND: ClassVar[str]
    card: NeuralCard
    vocabulary: Vocabulary
    members: Any  # their weights, stacked

    @classmethod
    def blank_weights(cls, config: FitConfig, vocabulary: Vocabulary, key: Any) -> Any:
        raise NotImplementedError

    @classmethod
    def fit(
        cls,
        objective: Callable[[FitConfig, Recorded], tuple[Callable, Any]],
        selection: Selection,
        test_fold: int | None,
        config: FitConfig,
        out: Path | str | None,
    ) -> Self:
        """`objective` gives the loss and the rows that `fit_sequences` takes."""
        check_writable(out, cls.KIND)
        recorded = encode_for_fitting(selection, test_fold)
        loss, rows = objective(config, recorded)
        blank = partial(cls.blank_weights, config, recorded.vocabulary)
        step = recorded.sequences["step"].to_numpy()
        members = fit_sequences(loss, blank, rows, step, recorded.validation, config)
        card = NeuralCard(
            kind=cls.KIND, provenance=Provenance.of(selection, test_fold), config=config
        )
        model = cls(card, recorded.vocabulary, members)
        if out is not None:
            model.save(Path(out))
        return model

    def save(self, folder: Path) -> None:
        with saving(folder, self.card):
            save_tree(self.vocabulary, folder / "vocabulary.safetensors")
            save_tree(self.members, folder / "weights.safetensors")

    @classmethod
    def load(cls, folder: Self | Path | str) -> Self:
        if not isinstance(folder, Path | str):
            return folder
        prepare_jax()
        require_kind(folder, cls.KIND)
        card = NeuralCard.load(Path(folder) / CARD_NAME)
        vocabulary = Vocabulary(
            *load_arrays(Vocabulary._fields, Path(folder) / "vocabulary.safetensors")
        )
        like = jax.eval_shape(
            jax.vmap(partial(cls.blank_weights, card.config, vocabulary)),
            jax.random.split(jax.random.key(0), card.config.members),
        )
        return cls(card, vocabulary, load_tree(like, Path(folder) / "weights.safetensors"))

    def every_row(
        self, dataset: str | Revision | Selection, workspace: Workspace
    ) -> Iterator[pl.DataFrame]:
        chosen = (
            dataset
            if isinstance(dataset, Selection)
            else all_episodes(open_dataset(dataset, workspace))
        )
        chosen.require_step_hz(self.card.provenance.step_hz)
        return chosen.step_batches(FIGHT_COLUMNS, max_steps=2**17)
