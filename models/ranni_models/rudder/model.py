"""RUDDER on fights. A segment is a boss move up to its last strike, and a hit is worth -1."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import Selection, all_episodes
from ranni_datasets.store import Workspace
from ranni_models.encoder import (
    Observation,
    Vocabulary,
    blank_memory,
    encode,
    encode_recordings,
    recent_presses,
    token_count,
)
from ranni_models.fitting import FitConfig
from ranni_models.lanes import pack_lanes
from ranni_models.neural import NeuralModel, Recorded
from ranni_models.rudder.decomposition import Decomposer, Segments, credits, decomposition_loss
from ranni_models.twin.fit import training_episodes

CONFIG = FitConfig(
    width=32, updates=800, window_steps=64, batch_windows=32, learning_rate=1e-2, weight_decay=0.1
)


def fight_segments(
    vocabulary: Vocabulary, observation: Observation, pressed: Any, hit: Any
) -> Segments:
    """The inputs are the boss's move and the presses. The rest counts only as a move begins.

    Later, the hero's state and the distance would give away a hit, and take the roll's credit.
    """
    boss_token, hero_token = jnp.unstack(observation.tokens, axis=-1)
    begins = (boss_token[..., None] == vocabulary.first_token).any(axis=-1)
    features = [
        observation.features * begins[..., None],
        recent_presses(observation),
        pressed[..., None],
    ]
    inputs = Observation(
        jnp.concatenate(features, axis=-1), jnp.stack([boss_token, hero_token * begins], axis=-1)
    )
    return Segments(inputs, -1.0 * hit, begins, jnp.asarray(vocabulary.strike_to_come)[boss_token])


@dataclass(frozen=True)
class Rudder(NeuralModel):
    KIND = "rudder"

    @classmethod
    def blank_weights(cls, config: FitConfig, vocabulary: Vocabulary, key: Any) -> Any:
        one = encode(jax.device_put(vocabulary), blank_memory())
        no = jnp.zeros((1, 1), bool)
        segments = fight_segments(vocabulary, jax.tree.map(lambda x: x[None, None], one), no, no)
        network = Decomposer(config.width, token_count(vocabulary))
        return network.init(key, network.blank_carry(1).state, segments.inputs, no)

    @cached_property
    def network(self) -> Decomposer:
        return Decomposer(self.card.config.width, token_count(self.vocabulary))

    @cached_property
    def weights(self) -> Any:
        return jax.tree.map(lambda stacked: stacked[0], self.members)

    def predict(
        self, dataset: str | Revision | Selection, *, workspace: Workspace = None
    ) -> pl.DataFrame:
        """`credit` for every row. Over an episode it sums to minus the number of hits."""
        return pl.concat(self._credit(steps) for steps in self.every_row(dataset, workspace))

    def credit(
        self, dataset: str | Revision, episode: str, *, workspace: Workspace = None
    ) -> pl.DataFrame:
        """One episode's rows with their credit. `episode` is its id or its source's name."""
        every = all_episodes(open_dataset(dataset, workspace))
        chosen = every.where((pl.col("episode_id") == episode) | (pl.col("source_name") == episode))
        if len(chosen.episodes) != 1:
            raise RanniError(
                f"{episode!r} names {len(chosen.episodes)} episodes of {every.revision}. "
                "Give an episode_id."
            )
        return self.predict(chosen)

    def _credit(self, steps: pl.DataFrame) -> pl.DataFrame:
        rows = steps.select(
            "episode_id",
            "step",
            "boss_anim_id",
            pl.col("dodge").fill_null(False),
            hit=(pl.col("damage_taken") > 0).fill_null(False),
        )
        step = rows["step"].to_numpy()
        segments = _recorded_segments(
            self.vocabulary, encode_recordings(self.vocabulary, steps), rows
        )
        closing = np.roll(segments.begins, -1) | np.roll(step == 0, -1)
        segments = segments._replace(
            begins=segments.begins | (step == 0), undecided=segments.undecided & ~closing
        )
        lanes = pack_lanes(step)
        grid = jax.tree.map(lambda column: column[lanes.rows], segments)
        return rows.with_columns(credit=lanes.to_rows(_credits(self.network, self.weights, grid)))


_credits = jax.jit(credits, static_argnums=0)


def _recorded_segments(
    vocabulary: Vocabulary, observation: Observation, rows: pl.DataFrame
) -> Segments:
    columns = rows["dodge"].to_numpy(), rows["hit"].to_numpy()
    return jax.device_get(jax.jit(fight_segments)(vocabulary, observation, *columns))


def train_rudder(
    dataset: str | Revision,
    out: Path | str | None = None,
    *,
    seed: int = 0,
    config: Mapping[str, Any] | None = None,
    test_fold: int | None = 0,
    workspace: Workspace = None,
    **included: bool,
) -> Rudder:
    """Fit RUDDER to the episodes outside `test_fold`. `included` is as for `train_twin`."""
    selection = training_episodes(dataset, test_fold, workspace, **included)
    return Rudder.fit(_objective, selection, test_fold, CONFIG.changed(seed, config), out)


def _objective(config: FitConfig, recorded: Recorded) -> tuple[Callable, Segments]:
    network = Decomposer(config.width, token_count(recorded.vocabulary))
    return partial(decomposition_loss, network), _recorded_segments(*recorded)
