"""One PPO iteration, rollout and update compiled together.

The environments are split into shards. Each shard plays and differentiates on its own device,
and the shards average their gradients, so the result is that of one large batch.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ranni_datasets.errors import RanniError
from ranni_models.runtime import CPU_DEVICES, prepare_jax
from ranni_rl.ppo.cpu_matmul import dot_general
from ranni_rl.ppo.environment import Environment
from ranni_rl.ppo.losses import Sample, gae, ppo_loss
from ranni_rl.ppo.network import ActorCritic
from ranni_rl.ppo.rollout import SHARD, Player, Rollout, collect, start_players
from ranni_rl.runs.config import PpoConfig
from ranni_rl.tasks.boss.shapers import Shaper
from ranni_rl.xla import KEEP_BARRIERS


class TrainState(NamedTuple):
    """All that training depends on. Outside an iteration, every leaf has a leading shard axis."""

    iteration: Array
    weights: Any
    optimiser: Any
    players: Player
    shaping: tuple


class Ppo:
    def __init__(self, env: Environment, config: PpoConfig, shapers: Sequence[Shaper] = ()) -> None:
        prepare_jax()
        self.env, self.config, self._shapers = env, config, shapers
        self.network = ActorCritic(config, env.head, env.token_count)
        self._shards, self._sharding = _layout(config)
        updates = config.iterations * config.update_epochs * config.num_minibatches
        final_rate = 0 if config.anneal_lr else config.learning_rate
        self._optimiser = optax.chain(
            optax.clip_by_global_norm(config.max_grad_norm),
            optax.adam(optax.linear_schedule(config.learning_rate, final_rate, updates), eps=1e-5),
        )
        self._spread_seed = cache(lambda seed: self.spread(np.full(self._shards, seed, np.uint32)))
        self._start = self._over_shards(self._start_shard)
        self._iterate = self._over_shards(self._iterate_shard)
        self._update = self._over_shards(self._update_shard)

    def start(self, weights: Any = None) -> TrainState:
        learner = self._start(self._seeds())
        if weights is None:
            return learner
        copies = jax.tree.map(lambda x: np.stack([x] * self._shards), weights)
        return learner._replace(weights=self.spread(copies))

    def spread(self, tree: Any) -> Any:
        """Put each shard's part of whole arrays on its own device."""
        if (sharding := self._sharding) is None:
            return tree
        return jax.tree.map(
            lambda x: jax.make_array_from_callback(x.shape, sharding, x.__getitem__), tree
        )

    def iterate(self, learner: TrainState) -> tuple[TrainState, dict[str, float]]:
        """Play one rollout and learn from it."""
        learner, metrics = self._iterate(learner, self._seeds())
        return learner, _as_floats(metrics)

    def update(
        self, learner: TrainState, rollout: Rollout, last_value: Any
    ) -> tuple[TrainState, dict[str, float]]:
        """Learn from a rollout of one environment that was played elsewhere."""
        played = jax.tree.map(lambda x: x[None], (rollout, last_value))
        learner, metrics = self._update(learner, self._seeds(), *played)
        return learner, _as_floats(metrics)

    def close(self) -> None:
        """Stop any play that goes on between iterations."""

    @staticmethod
    def weights(learner: TrainState) -> Any:
        return _local_copy(learner.weights)

    def _progress(self, learner: TrainState) -> Array:
        return learner.iteration / self.config.iterations

    def _seeds(self) -> Any:
        return self._spread_seed(self.config.seed)

    def _over_shards(self, function: Callable) -> Callable:
        if self._sharding is None:
            return jax.jit(jax.vmap(function, axis_name=SHARD), compiler_options=KEEP_BARRIERS)

        def on_device(*blocks: Any) -> Any:
            results = function(*jax.tree.map(lambda block: block[0], blocks))
            return jax.tree.map(lambda result: jnp.asarray(result)[None], results)

        mesh, split = self._sharding.mesh, self._sharding.spec
        sharded = jax.shard_map(
            on_device, mesh=mesh, in_specs=split, out_specs=split, check_vma=False
        )
        return jax.jit(sharded, in_shardings=self._sharding, compiler_options=KEEP_BARRIERS)

    def _start_shard(self, seed: Array) -> TrainState:
        weights_key, players_key = jax.random.split(jax.random.key(seed))
        players_key = jax.random.fold_in(players_key, jax.lax.axis_index(SHARD))
        count = self.config.num_envs // self._shards
        players = start_players(self.env, self.network, players_key, count)
        observation = jax.tree.map(lambda x: x[0], jax.vmap(self.env.observe)(players.state))
        weights = self.network.init_params(weights_key, observation)
        optimiser = self._optimiser.init(ravel_pytree(weights)[0])
        shaping = tuple(shaper.start(len(players.live)) for shaper in self._shapers)
        return TrainState(jnp.int32(0), weights, optimiser, players, shaping)

    def _iterate_shard(
        self, learner: TrainState, seed: Array
    ) -> tuple[TrainState, dict[str, Array]]:
        players, rollout, last_value = collect(
            self.env,
            self.network,
            learner.weights,
            learner.players,
            _iteration_keys(learner, seed)[0],
            self.config.num_steps,
            self._progress(learner),
        )
        return self._update_shard(learner._replace(players=players), seed, rollout, last_value)

    def _update_shard(
        self, learner: TrainState, seed: Array, rollout: Rollout, last_value: Array
    ) -> tuple[TrainState, dict[str, Array]]:
        shaping, bonuses = [], {}
        for shaper, state in zip(self._shapers, learner.shaping, strict=True):
            state, bonuses[f"{shaper.name}_shaping"] = shaper.shape(
                state, rollout, learner.iteration
            )
            shaping.append(state)
        samples, metrics = _prepare(rollout, bonuses, last_value, self.config)
        sequences = _cut(samples, rollout.carry, self.config)
        weights, optimiser, losses = self._learn(
            learner, sequences, _iteration_keys(learner, seed)[1]
        )
        return TrainState(
            learner.iteration + 1, weights, optimiser, learner.players, tuple(shaping)
        ), metrics | losses

    def _learn(
        self, learner: TrainState, samples: tuple[Sample, tuple], key: Array
    ) -> tuple[Any, Any, dict]:
        # As one vector, the gradient takes one exchange between shards and one optimiser kernel.
        flat, unravel = ravel_pytree(learner.weights)
        ent_coef = self.config.ent_coef * (1 - self.config.anneal_ent * self._progress(learner))

        dtype = jnp.bfloat16 if self.config.mixed_precision else jnp.float32
        network = self.network.clone(dot_general=partial(dot_general, dtype))

        def loss(weights: Any, sample: Sample, carry: tuple) -> tuple[Array, dict[str, Array]]:
            if self.config.lstm_sizes:
                sample = jax.tree.map(lambda x: x.swapaxes(0, 1), sample)
            outputs: Any = network.apply(weights, sample.observation, carry, sample.first)
            return ppo_loss(self.env.head, outputs[0], outputs[1], sample, self.config, ent_coef)

        def descend(state: tuple[Any, Any], rows: Array) -> tuple[tuple[Any, Any], dict]:
            flat, optimiser = state
            minibatch = jax.tree.map(lambda x: x.at[rows].get(mode="promise_in_bounds"), samples)
            gradient, losses = jax.grad(loss, has_aux=True)(unravel(flat), *minibatch)
            gradient = jax.lax.pmean(ravel_pytree(gradient)[0], SHARD)
            change, optimiser = self._optimiser.update(gradient, optimiser)
            return (flat + change, optimiser), losses

        rows = deal(
            key, len(samples[0].live), self.config.update_epochs, self.config.num_minibatches
        )
        (flat, optimiser), losses = jax.lax.scan(descend, (flat, learner.optimiser), rows)
        return unravel(flat), optimiser, jax.lax.pmean(jax.tree.map(jnp.mean, losses), SHARD)


def _layout(config: PpoConfig) -> tuple[int, NamedSharding | None]:
    """How many shards, and their devices. With too few devices, one takes every shard."""
    shards = config.num_shards or max(jax.device_count(), CPU_DEVICES)
    if config.num_envs % shards or config.sequences // config.num_minibatches % shards:
        if config.num_shards or jax.process_count() > 1:
            raise RanniError(f"num_envs and each minibatch must divide into {shards} shards.")
        shards = 1
    if jax.process_count() > 1 and shards != jax.device_count():
        raise RanniError(
            f"These processes have {jax.device_count()} devices: num_shards must equal that."
        )
    if len(devices := jax.devices()[:shards]) < shards:
        return shards, None
    return shards, NamedSharding(Mesh(np.array(devices), (SHARD,)), PartitionSpec(SHARD))


def _local_copy(tree: Any) -> Any:
    """Of what every shard holds alike."""
    near = jax.tree.map(lambda x: x.addressable_data(0) if isinstance(x, Array) else x, tree)
    return jax.tree.map(lambda copies: copies[0], jax.device_get(near))


def _iteration_keys(learner: TrainState, seed: Array) -> Array:
    """One to play with, and one to deal with."""
    key = jax.random.fold_in(jax.random.key(seed), learner.iteration + 2)  # 0 and 1 started it
    return jax.random.split(jax.random.fold_in(key, jax.lax.axis_index(SHARD)))


def _as_floats(metrics: dict[str, Array]) -> dict[str, float]:
    return {name: float(value) for name, value in _local_copy(metrics).items()}


def _cut(samples: Sample, carry: tuple, config: PpoConfig) -> tuple[Sample, tuple]:
    """What minibatches are dealt from: rows or, with memory, [sequence, time] and their carries."""

    def merge(x: Array) -> Array:
        return x.reshape(x.shape[0] * x.shape[1], *x.shape[2:])

    if not config.lstm_sizes:
        return jax.tree.map(merge, samples), carry
    length = config.sequence_steps
    return (
        jax.tree.map(
            lambda x: merge(x.reshape(len(x) // length, length, *x.shape[1:]).swapaxes(1, 2)),
            samples,
        ),
        jax.tree.map(lambda x: merge(x[::length]), carry),
    )


def deal(key: Array, count: int, epochs: int, hands: int) -> Array:
    """Row numbers, as [epoch x hand, row]. Each epoch uses every row once.

    Rows are dealt like cards, each round starting at a random hand. A full shuffle needs a sort,
    which on a CPU costs a good part of the update itself.
    """
    rounds = count // hands
    first_hand = jax.random.randint(key, (epochs, 1, rounds), 0, hands)
    place = (first_hand + jnp.arange(hands)[:, None]) % hands
    return (jnp.arange(rounds) * hands + place).reshape(-1, rounds)


def _prepare(
    rollout: Rollout, bonuses: dict[str, Array], last_value: Array, config: PpoConfig
) -> tuple[Sample, dict]:
    """Samples with advantages normalised over the rollout, and its unshaped statistics."""
    discount = config.gamma * ~rollout.terminated
    advantage = gae(
        rollout.reward + sum(bonuses.values()),
        rollout.value,
        last_value,
        discount,
        rollout.live,
        config.gae_lambda,
    )
    target = advantage + rollout.value
    moments = [jnp.ones_like(target), rollout.reward, advantage, advantage**2, target, target**2]
    events = {**rollout.events, **bonuses}
    stacked = jnp.stack([*moments, *events.values()])
    sums = jax.lax.psum((stacked * rollout.live).sum(axis=(1, 2)), SHARD)
    _, reward, mean, square, target_mean, target_square, *rates = sums / jnp.maximum(sums[0], 1)
    variance = jnp.maximum(square - mean**2, 0)
    normalised = (advantage - mean) / (jnp.sqrt(variance) + 1e-6)
    samples = Sample(*rollout[:4], normalised, target, rollout.live, rollout.first)
    metrics = {
        "reward_per_1000": 1000 * reward,
        **{f"{name}_per_1000": 1000 * rate for name, rate in zip(events, rates, strict=True)},
        "explained_variance": 1 - variance / jnp.maximum(target_square - target_mean**2, 1e-8),
    }
    return samples, metrics
