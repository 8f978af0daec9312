"""A fitted world model, and its predictions."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import expit

from ranni_datasets.errors import RanniError
from ranni_models.nn.observation import Observation
from ranni_models.nn.packing import broadcast_batch, run_chunks
from ranni_models.nn.train import SequenceConfig
from ranni_models.observations.encoder import Encoder
from ranni_models.observations.tables import EncoderParams, EncoderTables
from ranni_models.observations.trackers import AnimationClock
from ranni_models.sequence_model import SequenceCard, SequenceModel
from ranni_models.world.network import Prediction, WorldNetwork, WorldState


class HitChances(NamedTuple):
    """The probability of a hit 2 to 5 steps from now, which is when a press protects."""

    without_dodge: Any
    with_dodge: Any


def build_network(
    config: SequenceConfig, tables: EncoderTables, has_cooldowns: bool = True
) -> WorldNetwork:
    hero_states = int(tables.hero_ranges[:, 2].max()) + 1
    first_tokens = tuple(tables.first_token.tolist())
    return WorldNetwork(config.width, tables.token_count, first_tokens, hero_states, has_cooldowns)


@dataclass(frozen=True)
class WorldModel(SequenceModel):
    KIND = "world"

    @classmethod
    def init_params(cls, card: SequenceCard, tables: EncoderTables, key: Any) -> Any:
        one = card.encoder.zeros(EncoderParams(tables))
        row, no = jax.tree.map(lambda x: x[None, None], one), jnp.zeros((1, 1), bool)
        network = build_network(card.config, tables, card.format_version > 1)
        return network.init(key, network.initial_state(1), row, no, no)

    @cached_property
    def network(self) -> WorldNetwork:
        return build_network(self.card.config, self.tables, self.card.format_version > 1)

    def initial_state(self, batch_size: int) -> WorldState:
        return broadcast_batch(self.network.initial_state(batch_size), self.card.config.members)

    def predict_both_actions(
        self, state: Any, observation: Observation, first: Any
    ) -> tuple[Any, Prediction]:
        """For [time, batch] inputs, predictions as [no press or press, time, batch]."""
        return _predict_both_actions(self.network, self.ensemble, state, observation, first)

    def hit_chances(
        self, boss_anim_id: ArrayLike, boss_anim_step: ArrayLike, dist_to_boss: ArrayLike
    ) -> HitChances:
        """For one state or arrays of them, with a free hero. `predict` uses a recorded history."""
        anim_id, step, distance = np.broadcast_arrays(boss_anim_id, boss_anim_step, dist_to_boss)
        move = self.tables.move_of(anim_id.ravel())
        if (move == 0).any():
            raise RanniError(f"The model never saw animation {anim_id.ravel()[move == 0][0]}.")
        if not ((step >= 0) & (distance >= 0)).all():
            raise RanniError("A step and a distance must be numbers, and not negative.")
        observation = _rested_observations(
            self.card.encoder,
            self.tables,
            move,
            step.ravel().astype(np.int32),
            distance.ravel(),
        )
        _, predicted = self.predict_both_actions(
            self.initial_state(len(move)), observation, np.ones((1, len(move)), bool)
        )
        return HitChances(*_prob(predicted.hit_ahead).reshape(2, *anim_id.shape))

    def predict_rows(self, steps: pl.DataFrame) -> pl.DataFrame:
        """Each row's predictions, from its observation and action and the rows before."""
        observation = self.encode(steps)
        move = self.tables.move_of_token(observation["boss_move"])
        inputs = observation, steps["dodge"].fill_null(False).to_numpy(), move
        advance = partial(_predict_chunk, self.network, jax.device_put(self.ensemble))
        predicted = run_chunks(advance, self.initial_state, steps["step"].to_numpy(), inputs)
        changes, anim_ids = (
            _prob(predicted.move_changes),
            np.insert(self.tables.boss_anim_ids, 0, 0),
        )
        current = (
            pl.when(pl.Series(move > 0)).then(pl.Series(anim_ids[move])).otherwise("boss_anim_id")
        )
        other = pl.Series(anim_ids[predicted.other])
        switches = changes * predicted.other_share > 1 - changes
        without, with_dodge = _prob(predicted.hit_ahead).T
        return steps.select(
            "episode_id",
            "step",
            p_hit=_prob(predicted.hit),
            p_hit_ahead=np.where(inputs[1], with_dodge, without),
            next_anim_id=pl.when(pl.Series(switches)).then(other).otherwise(current),
            next_other_anim_id=other,
            p_hit_ahead_without_dodge=without,
            p_hit_ahead_with_dodge=with_dodge,
            dist_change=(1 + pl.col("dist_to_boss"))
            * pl.Series(np.expm1(predicted.distance_change)),
        )


class _RowPrediction(NamedTuple):
    hit: Any
    hit_ahead: Any  # [no press or press]
    move_changes: Any
    other: Any  # the most likely next move, given that the move changes
    other_share: Any
    distance_change: Any


@jax.jit(static_argnums=0)
def _predict_chunk(
    network: WorldNetwork, params: Any, state: Any, inputs: tuple, first: Any
) -> tuple[Any, _RowPrediction]:
    observation, pressed, move = inputs
    state, both = _predict_both_actions(network, params, state, observation, first)
    taken = jax.tree.map(lambda x: jnp.where(pressed.T, x[1].T, x[0].T).T, both)
    moves = jnp.arange(network.move_count)
    others = jnp.where((moves == 0) | (moves == move[..., None]), -jnp.inf, taken.next_move)
    return state, _RowPrediction(
        taken.hit,
        jnp.moveaxis(both.hit_ahead, 0, -1),
        taken.move_changes,
        others.argmax(axis=-1),
        jax.nn.softmax(others).max(axis=-1),
        taken.distance_change,
    )


@jax.jit(static_argnums=0)
def _predict_both_actions(
    network: WorldNetwork, params: Any, state: Any, observation: Observation, first: Any
) -> Any:
    def member(params: Any, state: Any) -> Any:
        return network.apply(params, state, observation, first, jnp.arange(2)[:, None, None])

    state, predictions = jax.vmap(member)(params, state)
    return state, jax.tree.map(lambda x: x.mean(axis=0), predictions)


@jax.jit(static_argnums=0)
def _rested_observations(
    encoder: Encoder, tables: EncoderTables, move: Any, step: Any, distance: Any
) -> Observation:
    def one(move: Any, step: Any, distance: Any) -> Observation:
        state = jax.tree.map(jnp.asarray, encoder.initial_state)
        state["boss_move"] = state["boss_move"]._replace(clock=AnimationClock(move, step))
        state["hero_state"] = state["hero_state"]._replace(step=10)
        state["dist_to_boss"] = distance[None]
        return encoder.encode(EncoderParams(tables), state)

    return jax.tree.map(lambda x: x[None], jax.vmap(one)(move, step, distance))


def _prob(logits: Any) -> np.ndarray:
    return expit(np.asarray(logits, np.float64))
