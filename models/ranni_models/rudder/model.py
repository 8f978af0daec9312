"""RUDDER on fights. A segment is a boss move up to its last strike, and a hit is worth -1."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import all_episodes
from ranni_datasets.storage.store import Workspace
from ranni_models.episodes import training_episodes
from ranni_models.nn.observation import Observation
from ranni_models.nn.packing import run_chunks
from ranni_models.nn.train import SequenceConfig
from ranni_models.observations.tables import EncoderParams, EncoderTables
from ranni_models.rudder.decomposition import (
    Decomposer,
    Segments,
    credits,
    decomposition_loss,
    expected_return_to_go,
)
from ranni_models.sequence_model import Recorded, SequenceCard, SequenceModel

CONFIG = SequenceConfig(
    width=32, updates=800, window_steps=64, batch_windows=32, learning_rate=1e-2, weight_decay=0.1
)


def fight_segments(
    tables: EncoderTables, observation: Observation, pressed: Any, hit: Any
) -> Segments:
    """The inputs are the boss's move and the presses. Others are zeroed after a move's first step.

    Later, the hero's state and the distance would leak a hit, and take the roll's credit.
    """
    boss_token = observation["boss_move"]
    begins = (boss_token[..., None] == tables.first_token).any(axis=-1)
    inputs = replace(observation, features=observation.features * begins[..., None]).with_groups(
        hero_state=observation["hero_state"] * begins,
        earlier_presses=observation["dodge_history"],
        pressed=pressed[..., None],
    )
    return Segments(inputs, -1.0 * hit, begins, jnp.asarray(tables.strike_to_come)[boss_token])


@dataclass(frozen=True)
class Rudder(SequenceModel):
    KIND = "rudder"

    @classmethod
    def init_params(cls, card: SequenceCard, tables: EncoderTables, key: Any) -> Any:
        config, one = card.config, card.encoder.zeros(EncoderParams(tables))
        no = jnp.zeros((1, 1), bool)
        segments = fight_segments(tables, jax.tree.map(lambda x: x[None, None], one), no, no)
        network = Decomposer(config.width, tables.token_count)
        return network.init(key, network.initial_carry(1).state, segments.inputs, no)

    @cached_property
    def network(self) -> Decomposer:
        return Decomposer(self.card.config.width, self.tables.token_count)

    @cached_property
    def params(self) -> Any:
        return jax.tree.map(lambda stacked: stacked[0], self.ensemble)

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

    def predict_rows(self, steps: pl.DataFrame) -> pl.DataFrame:
        """Each row's `credit`. Over an episode it sums to minus the number of hits."""
        rows = steps.select(
            "episode_id",
            "step",
            "boss_anim_id",
            pl.col("dodge").fill_null(False),
            hit=(pl.col("damage_taken") > 0).fill_null(False),
        )
        step, observation = rows["step"].to_numpy(), self.encode(steps)
        begins = np.isin(observation["boss_move"], self.tables.first_token) | (step == 0)
        inputs = observation, *rows.select("dodge", "hit").to_numpy().T, np.roll(begins, -1)
        advance = partial(_return_to_go, self.network, *jax.device_put((self.params, self.tables)))
        to_go = run_chunks(advance, self.network.initial_carry, step, inputs)
        return rows.with_columns(credit=credits(-rows["hit"].to_numpy().astype(np.float32), to_go))


@jax.jit(static_argnums=0)
def _return_to_go(
    network: Decomposer,
    params: Any,
    tables: EncoderTables,
    carry: Any,
    inputs: tuple,
    first: Any,
) -> Any:
    segments, closing = fight_segments(tables, *inputs[:3]), inputs[3]
    closed = segments._replace(
        begins=segments.begins | first, undecided=segments.undecided & ~closing
    )
    return expected_return_to_go(network, params, carry, closed)


def train_rudder(
    dataset: str | Revision,
    out: Path | str | None = None,
    *,
    seed: int = 0,
    config: Mapping[str, Any] | None = None,
    test_fold: int | None = 0,
    force: bool = False,
    workspace: Workspace = None,
    **included: bool,
) -> Rudder:
    """Fit RUDDER to the episodes outside `test_fold`. `included` is as for `train_twin`."""
    if (checked := CONFIG.changed(seed, config)).members != 1:
        raise RanniError("A RUDDER model is not an ensemble. Leave out members.")
    selection = training_episodes(dataset, test_fold, workspace, **included)
    return Rudder.fit(_objective, selection, test_fold, checked, out, force)


def _objective(config: SequenceConfig, recorded: Recorded) -> tuple[Callable, tuple]:
    tables = recorded.tables
    network = Decomposer(config.width, tables.token_count)

    def loss(params: Any, rows: tuple, first: Any) -> Any:
        *inputs, known = rows
        return decomposition_loss(network, params, fight_segments(tables, *inputs), first, known)

    undecided = pl.Series(tables.strike_to_come[recorded.observation["boss_move"]])
    rows = recorded.sequences.with_columns(undecided=undecided)
    columns = rows.select("dodge", "hit", _segment_is_known()).to_numpy().T
    return loss, (recorded.observation, *columns)


def _segment_is_known() -> pl.Expr:
    """No gap hides a press or a hit, from the start of the row's move to its last strike."""
    within = pl.col("undecided") | pl.col("undecided").shift(fill_value=False)
    return ~(pl.col("uncertain") & within).any().over((pl.col("move_step") == 0).cum_sum())
