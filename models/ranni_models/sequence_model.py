"""What the world model and RUDDER have in common: weights over the shared encoder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import jax
import polars as pl

from ranni_datasets.game.profile import load_profile
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import Selection, all_episodes
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note
from ranni_datasets.util.files import format_version
from ranni_features import tables
from ranni_features.fights import Fights
from ranni_features.gaps import bridge_gaps
from ranni_features.runs import FIGHT_COLUMNS
from ranni_models.artifacts.checkpoint import load_arrays, load_tree, save_tree
from ranni_models.artifacts.folder import CARD_NAME, ModelCard, require_kind, saving
from ranni_models.artifacts.provenance import Provenance
from ranni_models.nn.observation import Observation
from ranni_models.nn.train import FitConfig, Loss, Stretch, fit_sequences
from ranni_models.observations.encoder import Encoder
from ranni_models.observations.groups import DODGE_GROUPS, FORMAT_1_DODGE_GROUPS
from ranni_models.observations.tables import EncoderParams, EncoderTables
from ranni_models.output import check_model_output, save_model
from ranni_models.runtime import prepare_jax
from ranni_models.twin.encoder_params import encoder_tables
from ranni_models.twin.fitting.train import fit_twin

PART_STEPS = 2**19
MAX_VALIDATION_STEPS = 2**16


class Recorded(NamedTuple):
    vocabulary: EncoderTables
    observation: Observation
    sequences: pl.DataFrame


class NeuralCard(ModelCard):
    format_version: int = format_version(2)
    config: FitConfig
    observations: tuple[str, ...] = FORMAT_1_DODGE_GROUPS

    @property
    def encoder(self) -> Encoder:
        return Encoder(self.observations)


@dataclass(frozen=True)
class NeuralModel:
    KIND: ClassVar[str]
    card: NeuralCard
    vocabulary: EncoderTables
    members: Any  # their weights, stacked

    @classmethod
    def init_params(cls, card: NeuralCard, vocabulary: EncoderTables, key: Any) -> Any:
        raise NotImplementedError

    @classmethod
    def fit(
        cls,
        objective: Callable[[FitConfig, Recorded], tuple[Loss, Any]],
        selection: Selection,
        test_fold: int | None,
        config: FitConfig,
        out: Path | str | None,
        force: bool,
    ) -> Self:
        """`objective` gives the loss, and the rows that it takes."""
        provenance = Provenance.of(selection, test_fold)
        card = NeuralCard(
            kind=cls.KIND, provenance=provenance, config=config, observations=DODGE_GROUPS
        )
        check_model_output(out, card, force)
        held = selection.validation()
        training = selection.without(held.ids)
        note(f"Reading the boss's moves from {selection.revision}.")
        vocabulary = encoder_tables(fit_twin(training, test_fold))

        def encoded(episodes: Selection) -> tuple[Loss, Stretch]:
            loss, rows = objective(
                config, recorded := _recorded(card.encoder, vocabulary, episodes)
            )
            return loss, Stretch(rows, recorded.sequences["step"].to_numpy())

        loss, validation = encoded(held.sample(MAX_VALIDATION_STEPS))
        parts = [lambda x=x: encoded(x)[1] for x in training.mixed_parts(PART_STEPS, config.seed)]
        blank = partial(cls.init_params, card, vocabulary)
        members = fit_sequences(loss, blank, parts, validation, config)
        model = cls(card, vocabulary, members)
        save_model(out, card, model.save, force)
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
        vocabulary = EncoderTables(
            *load_arrays(EncoderTables._fields, Path(folder) / "vocabulary.safetensors")
        )
        like = jax.eval_shape(
            jax.vmap(partial(cls.init_params, card, vocabulary)),
            jax.random.split(jax.random.key(0), card.config.members),
        )
        return cls(card, vocabulary, load_tree(like, Path(folder) / "weights.safetensors"))

    def encode(self, steps: pl.DataFrame) -> Observation:
        return self.card.encoder.encode_recordings(EncoderParams(self.vocabulary), steps)

    def every_row(
        self, dataset: str | Revision | Selection, workspace: Workspace
    ) -> Iterator[pl.DataFrame]:
        chosen = (
            dataset
            if isinstance(dataset, Selection)
            else all_episodes(open_dataset(dataset, workspace))
        )
        chosen.require_step_hz(self.card.provenance.step_hz)
        return chosen.step_batches(FIGHT_COLUMNS, label="Predicting")


def _recorded(encoder: Encoder, vocabulary: EncoderTables, episodes: Selection) -> Recorded:
    profile = load_profile(episodes.boss, episodes.revision.store.workspace)
    sequences = pl.concat(
        tables.sequences(Fights(episodes, profile, episodes.step_hz, FIGHT_COLUMNS))
    )
    steps = episodes.steps(FIGHT_COLUMNS).join(
        sequences, on="episode_id", how="semi", maintain_order="left"
    )
    observation = encoder.encode_recordings(EncoderParams(vocabulary), bridge_gaps(steps))
    return Recorded(vocabulary, observation, sequences)
