"""The base of the world model and RUDDER: a recurrent ensemble on encoded observations."""

from collections.abc import Callable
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
from ranni_features.fights import Fights
from ranni_features.gaps import bridge_gaps
from ranni_features.runs import FIGHT_COLUMNS
from ranni_features.tables import sequences as sequence_rows
from ranni_models.artifacts.checkpoint import load_arrays, load_tree, save_tree
from ranni_models.artifacts.folder import PARAMS_NAME, TABLES_NAME, ModelCard, saving
from ranni_models.artifacts.output import check_model_output, save_model
from ranni_models.artifacts.provenance import Provenance
from ranni_models.nn.observation import Observation
from ranni_models.nn.train import EpisodeRows, Loss, SequenceConfig, fit_sequences
from ranni_models.observations.encoder import Encoder
from ranni_models.observations.groups import DODGE_GROUPS, FORMAT_1_DODGE_GROUPS
from ranni_models.observations.tables import EncoderParams, EncoderTables
from ranni_models.runtime import prepare_jax
from ranni_models.twin.encoder_params import encoder_tables
from ranni_models.twin.fitting.train import fit_twin

PART_STEPS = 2**19
MAX_VALIDATION_STEPS = 2**16


class Recorded(NamedTuple):
    tables: EncoderTables
    observation: Observation
    sequences: pl.DataFrame


class SequenceCard(ModelCard):
    format_version: int = format_version(2)
    config: SequenceConfig
    observations: tuple[str, ...] = FORMAT_1_DODGE_GROUPS

    @property
    def encoder(self) -> Encoder:
        return Encoder(self.observations)


@dataclass(frozen=True)
class SequenceModel:
    KIND: ClassVar[str]
    card: SequenceCard
    tables: EncoderTables
    ensemble: Any  # each member's params, stacked

    @classmethod
    def init_params(cls, card: SequenceCard, tables: EncoderTables, key: Any) -> Any:
        raise NotImplementedError

    @classmethod
    def fit(
        cls,
        objective: Callable[[SequenceConfig, Recorded], tuple[Loss, Any]],
        selection: Selection,
        test_fold: int | None,
        config: SequenceConfig,
        out: Path | str | None,
        force: bool,
    ) -> Self:
        """`objective` returns the loss function, and the pytree of rows that it is given."""
        provenance = Provenance.of(selection, test_fold)
        card = SequenceCard(
            kind=cls.KIND, provenance=provenance, config=config, observations=DODGE_GROUPS
        )
        check_model_output(out, card, force)
        held_out = selection.validation()
        training = selection.without(held_out.ids)
        note(f"Reading the boss's moves from {selection.revision}.")
        tables = encoder_tables(fit_twin(training, test_fold))

        def encoded(episodes: Selection) -> tuple[Loss, EpisodeRows]:
            loss, rows = objective(config, recorded := _recorded(card.encoder, tables, episodes))
            return loss, EpisodeRows(rows, recorded.sequences["step"].to_numpy())

        loss, validation = encoded(held_out.sample(MAX_VALIDATION_STEPS))
        parts = [lambda x=x: encoded(x)[1] for x in training.mixed_parts(PART_STEPS, config.seed)]
        ensemble = fit_sequences(
            loss, partial(cls.init_params, card, tables), parts, validation, config
        )
        model = cls(card, tables, ensemble)
        save_model(out, card, model.save, force)
        return model

    def save(self, folder: Path) -> None:
        with saving(folder, self.card):
            save_tree(self.tables, folder / TABLES_NAME)
            save_tree(self.ensemble, folder / PARAMS_NAME)

    @classmethod
    def load(cls, folder: Self | Path | str) -> Self:
        if not isinstance(folder, Path | str):
            return folder
        prepare_jax()
        card = SequenceCard.of_folder(folder, cls.KIND)
        tables = EncoderTables(*load_arrays(EncoderTables._fields, Path(folder, TABLES_NAME)))
        like = jax.eval_shape(
            jax.vmap(partial(cls.init_params, card, tables)),
            jax.random.split(jax.random.key(0), card.config.members),
        )
        return cls(card, tables, load_tree(like, Path(folder) / PARAMS_NAME))

    def encode(self, steps: pl.DataFrame) -> Observation:
        return self.card.encoder.encode_recordings(EncoderParams(self.tables), steps)

    def predict_rows(self, steps: pl.DataFrame) -> pl.DataFrame:
        """Like `predict`, for whole episodes as `Selection.steps` gives them."""
        raise NotImplementedError

    def predict(
        self, dataset: str | Revision | Selection, *, workspace: Workspace = None
    ) -> pl.DataFrame:
        """The model's outputs for every row of every episode."""
        if not isinstance(dataset, Selection):
            dataset = all_episodes(open_dataset(dataset, workspace))
        dataset.require_step_hz(self.card.provenance.step_hz)
        batches = dataset.step_batches(FIGHT_COLUMNS, label="Predicting")
        return pl.concat(map(self.predict_rows, batches))


def _recorded(encoder: Encoder, tables: EncoderTables, episodes: Selection) -> Recorded:
    profile = load_profile(episodes.boss, episodes.revision.store.workspace)
    sequences = pl.concat(sequence_rows(Fights(episodes, profile, episodes.step_hz, FIGHT_COLUMNS)))
    steps = episodes.steps(FIGHT_COLUMNS).join(
        sequences, on="episode_id", how="semi", maintain_order="left"
    )
    observation = encoder.encode_recordings(EncoderParams(tables), bridge_gaps(steps))
    return Recorded(tables, observation, sequences)
