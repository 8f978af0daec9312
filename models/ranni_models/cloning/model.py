"""A clone: its config, its policy, saving and loading."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from pydantic import Field
from scipy.special import expit

from ranni_datasets.selection import Selection
from ranni_datasets.util.files import format_version
from ranni_models.artifacts.checkpoint import load_tree, save_tree
from ranni_models.artifacts.folder import PARAMS_NAME, ModelCard, saving
from ranni_models.cloning.presses import HeadKind, before, decide
from ranni_models.nn.history_network import HistoryConfig, HistoryNetwork, Inputs
from ranni_models.nn.history_training import init_params, open_history_data, run_network
from ranni_models.nn.observation import Observation
from ranni_models.observations.actions import FORWARD, KEYS, ActionSet
from ranni_models.observations.encoder import Encoder
from ranni_models.observations.groups import FORMAT_1_SPACES, SPACES
from ranni_models.observations.raw import RawObservation, keys_down
from ranni_models.observations.tables import EncoderParams
from ranni_models.policies.policy import Policy
from ranni_models.runtime import prepare_jax
from ranni_models.twin.encoder_params import encoder_params
from ranni_models.twin.tables import Twin

TWIN = "twin"


class CloneConfig(HistoryConfig):
    head: HeadKind = "next"
    chunk_steps: int = Field(default=8, ge=1, le=64)
    twin: str | None = None  # a folder, which gives the list of moves and is used for evaluation

    @property
    def horizon(self) -> int:
        return 1 if self.head == "next" else self.chunk_steps


class CloneCard(ModelCard):
    format_version: int = format_version(2)
    config: CloneConfig
    task: Literal["dodge", "move", "fight"]  # the smallest that has every key it uses
    keys: tuple[str, ...]  # that it predicts: `KEYS`, then any other action in the recordings
    thresholds: tuple[float, ...]
    observations: tuple[str, ...] | None = None  # format version 1 records none

    @property
    def holds_forward(self) -> bool:
        return not SPACES[self.task][1].mask[FORWARD]

    @property
    def encoder(self) -> Encoder:
        return Encoder(self.observations or FORMAT_1_SPACES[self.task][0])


@dataclass(frozen=True)
class _CloneStep:
    network: HistoryNetwork
    encoder: Encoder
    output_shape: tuple[int, ...]
    keys: tuple[str, ...]
    holds_forward: bool

    def __call__(self, params: Any, state: Any, raw: RawObservation) -> tuple[Any, Any]:
        (encoder_params, network_params, thresholds), (encoder_state, history) = params, state
        encoder_state, observation = self.encoder(encoder_params, encoder_state, raw)
        inputs = Inputs(observation if self.network.config.uses_state else None, raw.frame)
        outputs: Any = self.network.apply(network_params, history, inputs, method="advance")
        actions = ActionSet(tuple(key for key in self.keys if key in KEYS))
        index = np.array([self.keys.index(key) for key in actions.chosen])
        probs: Any = jax.nn.sigmoid(outputs[1].reshape(self.output_shape)[0][:, index])
        keys = actions.to_keys(decide(probs, actions.from_keys(raw.keys), thresholds[index]))
        return (encoder_state, outputs[0]), keys.at[FORWARD].max(self.holds_forward) * 1.0


@dataclass(frozen=True)
class Clone:
    card: CloneCard
    twin: Twin
    params: Any

    @cached_property
    def encoder_params(self) -> EncoderParams:
        return encoder_params(self.twin)

    @property
    def output_shape(self) -> tuple[int, int, int]:
        config = self.card.config
        return config.horizon, 1 + (config.head == "events"), len(self.card.keys)

    @cached_property
    def network(self) -> HistoryNetwork:
        return HistoryNetwork(
            self.card.config,
            self.encoder_params.tables.token_count,
            int(np.prod(self.output_shape)),
        )

    @property
    def policy(self) -> Policy:
        card = self.card
        step = _CloneStep(
            self.network, card.encoder, self.output_shape, card.keys, card.holds_forward
        )
        params = self.encoder_params, self.params, np.array(card.thresholds, np.float32)
        history = jnp.zeros((card.config.history_steps, card.config.width))
        return Policy(step, params, (card.encoder.initial_state, history))

    def state_of(self, steps: pl.DataFrame) -> Observation | None:
        if not self.card.config.uses_state:
            return None
        return self.card.encoder.encode_recordings(self.encoder_params, steps)

    def this_step(self, outputs: np.ndarray) -> np.ndarray:
        """[row, event, key] probabilities. A chunk's later steps are only an auxiliary loss."""
        return expit(outputs.reshape(-1, *self.output_shape)[:, 0])

    def probs(self, selection: Selection, steps: pl.DataFrame) -> np.ndarray:
        with open_history_data(selection, steps, self.state_of(steps), self.card.config) as rows:
            return self.this_step(run_network(self.network, self.params, rows))

    def keys_down(self, selection: Selection, steps: pl.DataFrame) -> np.ndarray:
        """What it would hold on each recorded row, given the recorded history."""
        was_held = before(keys_down(steps, self.card.keys), steps["step"].to_numpy())
        return decide(self.probs(selection, steps), was_held, np.array(self.card.thresholds))

    def save(self, folder: Path) -> None:
        with saving(folder, self.card):
            self.twin.save(folder / TWIN)
            save_tree(self.params, folder / PARAMS_NAME)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        prepare_jax()
        empty = cls(CloneCard.of_folder(folder, "clone"), Twin.load(Path(folder, TWIN)), None)
        shapes = init_params(empty.network, empty.card.encoder.zeros(empty.encoder_params))
        return replace(empty, params=load_tree(shapes, Path(folder, PARAMS_NAME)))
