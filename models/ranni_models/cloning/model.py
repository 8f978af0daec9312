"""A clone of whoever played some recordings."""

from dataclasses import dataclass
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
from ranni_models.artifacts.checkpoint import load_tree, save_tree
from ranni_models.artifacts.folder import CARD_NAME, ModelCard, require_kind, saving
from ranni_models.cloning.presses import HeadKind, before, decide
from ranni_models.nn.window_network import Inputs, Network, PartsConfig
from ranni_models.nn.window_rows import open_rows
from ranni_models.nn.window_training import init_params, run_network
from ranni_models.observations.encoder import Observation, token_count
from ranni_models.observations.groups import (
    KEYS,
    EncoderParams,
    Scene,
    blank_scene_memory,
    encode_scene,
    encode_scenes,
    keys_down,
    observe_scene,
    without_scene,
)
from ranni_models.observations.raw import Policy
from ranni_models.runtime import prepare_jax
from ranni_models.twin.sim.fight import encoder_params
from ranni_models.twin.tables import Twin

WEIGHTS, TWIN = "weights.safetensors", "twin"


class CloneConfig(PartsConfig):
    head: HeadKind = "next"
    chunk_steps: int = Field(default=8, ge=1, le=64)
    twin: str | None = None  # a folder, for the list of moves and for judging in

    @property
    def horizon(self) -> int:
        return 1 if self.head == "next" else self.chunk_steps


class CloneCard(ModelCard):
    config: CloneConfig
    task: Literal["dodge", "move", "fight"]  # the least that has every key it uses
    keys: tuple[str, ...]  # `scene.KEYS`, then any other action in the recordings
    thresholds: tuple[float, ...]


@dataclass(frozen=True)
class _Pilot:
    network: Network
    shape: tuple[int, ...]
    dodges_only: bool

    def __call__(
        self, parameters: Any, memory: Any, scene: Scene, frame: Any = None
    ) -> tuple[Any, Any]:
        (known, weights, thresholds), (watching, history) = parameters, memory
        watching, state = observe_scene(known, watching, scene)
        state = without_scene(state) if self.dodges_only else state
        inputs = Inputs(state if self.network.config.uses_state else None, frame)
        outputs: Any = self.network.apply(weights, history, inputs, method="advance")
        chances: Any = jax.nn.sigmoid(outputs[1].reshape(self.shape)[0, :, : len(KEYS)])
        keys = jnp.asarray(decide(chances, scene.keys, thresholds[: len(KEYS)]))
        return (watching, outputs[0]), (keys.at[0].set(True) if self.dodges_only else keys) * 1.0


@dataclass(frozen=True)
class Clone:
    card: CloneCard
    twin: Twin
    weights: Any

    @cached_property
    def known(self) -> EncoderParams:
        return encoder_params(self.twin)

    @property
    def output_shape(self) -> tuple[int, int, int]:
        config = self.card.config
        return config.horizon, 1 + (config.head == "events"), len(self.card.keys)

    @cached_property
    def network(self) -> Network:
        return Network(
            self.card.config, token_count(self.known.vocabulary), int(np.prod(self.output_shape))
        )

    @property
    def pilot(self) -> Policy:
        """One that uses frames takes the frame after the scene."""
        config = self.card.config
        memory = blank_scene_memory(), jnp.zeros((config.history_steps, config.width))
        act = _Pilot(self.network, self.output_shape, self.card.task == "dodge")
        return Policy(
            act, (self.known, self.weights, np.array(self.card.thresholds, np.float32)), memory
        )

    def seen(self, state: Observation) -> Observation:
        return without_scene(state) if self.card.task == "dodge" else state

    def state_of(self, steps: pl.DataFrame) -> Observation | None:
        return self.seen(encode_scenes(self.known, steps)) if self.card.config.uses_state else None

    def this_step(self, outputs: np.ndarray) -> np.ndarray:
        """[row, event, key] chances. The rest of a chunk only shapes what the network learns."""
        return expit(outputs.reshape(-1, *self.output_shape)[:, 0])

    def chances(self, selection: Selection, steps: pl.DataFrame) -> np.ndarray:
        with open_rows(selection, steps, self.state_of(steps), self.card.config) as rows:
            return self.this_step(run_network(self.network, self.weights, rows))

    def keys_down(self, selection: Selection, steps: pl.DataFrame) -> np.ndarray:
        """What it would hold on each recorded row, given the recorded history."""
        was_held = before(keys_down(steps, self.card.keys), steps["step"].to_numpy())
        return decide(self.chances(selection, steps), was_held, np.array(self.card.thresholds))

    def save(self, folder: Path) -> None:
        with saving(folder, self.card):
            self.twin.save(folder / TWIN)
            save_tree(self.weights, folder / WEIGHTS)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        prepare_jax()
        require_kind(folder, "clone")
        folder = Path(folder)
        blank = cls(CloneCard.load(folder / CARD_NAME), Twin.load(folder / TWIN), None)
        state = jax.eval_shape(
            lambda *x: blank.seen(encode_scene(*x)), blank.known, blank_scene_memory()
        )
        return cls(
            blank.card, blank.twin, load_tree(init_params(blank.network, state), folder / WEIGHTS)
        )
