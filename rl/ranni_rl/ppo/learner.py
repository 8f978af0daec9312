"""One PPO iteration, rollout and update compiled together.

The environments are split into shards. Each shard plays and differentiates on its own device,
and the shards average their gradients, so the result is that of one large batch.
"""

from collections.abc import Callable, Sequence
from functools import cache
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
from ranni_models.xla import QUICK_COMPILE, UNOPTIMISED
from ranni_rl.ppo.config import PpoConfig
from ranni_rl.ppo.environment import Environment
from ranni_rl.ppo.losses import Batch, gae, ppo_loss
from ranni_rl.ppo.network import Network
from ranni_rl.ppo.rollout import SHARD, ActorState, Rollout, collect, init_actors
from ranni_rl.ppo.shaper import Shaper


class TrainState(NamedTuple):
    """All that training depends on. Outside an iteration, every leaf has a leading shard axis."""

    iteration: Array
    params: Any
    opt_state: Any
    actors: ActorState
    shaping: tuple


class Ppo:
    def __init__(
        self, env: Environment, network: Network, config: PpoConfig, shapers: Sequence[Shaper] = ()
    ) -> None:
        prepare_jax()
        self.env, self.network, self.config, self._shapers = env, network, config, shapers
        self._shards, self._sharding = _layout(config, config.sample_count(network.recurrent))
        self._optimizer = optimizer_of(config)
        self._sharded_seed = cache(lambda seed: self.shard(np.full(self._shards, seed, np.uint32)))
        self._init = self._over_shards(self._init_shard, UNOPTIMISED)
        self._iterate = self._over_shards(self._iterate_shard)
        self._update = self._over_shards(self._update_shard)

    def init(self, params: Any = None) -> TrainState:
        state = self._init(self._seeds())
        if params is None:
            return state
        copies = jax.tree.map(lambda x: np.stack([x] * self._shards), params)
        return state._replace(params=self.shard(copies))

    def shard(self, tree: Any) -> Any:
        """Put each shard's part of whole arrays on its own device."""
        if (sharding := self._sharding) is None:
            return tree
        return jax.tree.map(
            lambda x: jax.make_array_from_callback(x.shape, sharding, x.__getitem__), tree
        )

    def iterate(self, state: TrainState) -> tuple[TrainState, dict[str, float]]:
        """Play one rollout and learn from it."""
        state, metrics = self._iterate(state, self._seeds())
        return state, as_floats(metrics)

    def update(
        self, state: TrainState, rollout: Rollout, last_value: Any
    ) -> tuple[TrainState, dict[str, float]]:
        """Learn from a rollout of one environment that was collected outside JAX."""
        played = jax.tree.map(lambda x: x[None], (rollout, last_value))
        state, metrics = self._update(state, self._seeds(), *played)
        return state, as_floats(metrics)

    def close(self) -> None:
        """Stop any play that goes on between iterations."""

    @staticmethod
    def params(state: TrainState) -> Any:
        return _local_copy(state.params)

    def _progress(self, state: TrainState) -> Array:
        return state.iteration / self.config.iterations

    def _seeds(self) -> Any:
        return self._sharded_seed(self.config.seed)

    def _over_shards(self, function: Callable, options: dict = QUICK_COMPILE) -> Callable:
        if self._sharding is None:
            return jax.jit(jax.vmap(function, axis_name=SHARD), compiler_options=options)

        def on_device(*blocks: Any) -> Any:
            results = function(*jax.tree.map(lambda block: block[0], blocks))
            return jax.tree.map(lambda result: jnp.asarray(result)[None], results)

        mesh, split = self._sharding.mesh, self._sharding.spec
        sharded = jax.shard_map(
            on_device, mesh=mesh, in_specs=split, out_specs=split, check_vma=False
        )
        return jax.jit(sharded, in_shardings=self._sharding, compiler_options=options)

    def _init_shard(self, seed: Array) -> TrainState:
        params_key, actors_key = jax.random.split(jax.random.key(seed))
        actors_key = jax.random.fold_in(actors_key, jax.lax.axis_index(SHARD))
        count = self.config.num_envs // self._shards
        actors = init_actors(self.env, self.network, actors_key, count)
        observation = jax.tree.map(lambda x: x[0], jax.vmap(self.env.observe)(actors.state))
        params = self.network.init_params(params_key, observation)
        opt_state = self._optimizer.init(ravel_pytree(params)[0])
        shaping = tuple(shaper.init(len(actors.valid)) for shaper in self._shapers)
        return TrainState(jnp.int32(0), params, opt_state, actors, shaping)

    def _iterate_shard(self, state: TrainState, seed: Array) -> tuple[TrainState, dict[str, Array]]:
        actors, rollout, last_value = collect(
            self.env,
            self.network,
            state.params,
            state.actors,
            _iteration_keys(state, seed)[0],
            self.config.num_steps,
            self._progress(state),
        )
        return self._update_shard(state._replace(actors=actors), seed, rollout, last_value)

    def _update_shard(
        self, state: TrainState, seed: Array, rollout: Rollout, last_value: Array
    ) -> tuple[TrainState, dict[str, Array]]:
        shaping, bonuses = [], {}
        for shaper, own in zip(self._shapers, state.shaping, strict=True):
            own, bonuses[f"{shaper.name}_shaping"] = shaper.shape(own, rollout, state.iteration)
            shaping.append(own)
        samples, metrics = _with_advantages(rollout, bonuses, last_value, self.config)
        sequences = _to_samples(samples, rollout.carry, self.config)
        params, opt_state, losses = self._learn(state, sequences, _iteration_keys(state, seed)[1])
        state = TrainState(state.iteration + 1, params, opt_state, state.actors, tuple(shaping))
        return state, metrics | losses

    def _learn(
        self, state: TrainState, samples: tuple[Batch, tuple], key: Array
    ) -> tuple[Any, Any, dict]:
        # As one vector, the gradient takes one exchange between shards and one optimiser kernel.
        flat, unravel = ravel_pytree(state.params)
        ent_coef = self.config.ent_coef * (1 - self.config.anneal_ent * self._progress(state))

        network = self.network.for_updates()

        def loss(params: Any, batch: Batch, carry: tuple) -> tuple[Array, dict[str, Array]]:
            if network.recurrent:
                batch = jax.tree.map(lambda x: x.swapaxes(0, 1), batch)
            outputs: Any = network.apply(params, batch.observation, carry, batch.first)
            return ppo_loss(
                network.distribution, outputs[0], outputs[1], batch, self.config, ent_coef
            )

        def sgd_step(carry: tuple[Any, Any], rows: Array) -> tuple[tuple[Any, Any], dict]:
            flat, opt_state = carry
            minibatch = jax.tree.map(lambda x: x.at[rows].get(mode="promise_in_bounds"), samples)
            gradient, losses = jax.grad(loss, has_aux=True)(unravel(flat), *minibatch)
            gradient = jax.lax.pmean(ravel_pytree(gradient)[0], SHARD)
            updates, opt_state = self._optimizer.update(gradient, opt_state)
            return (flat + updates, opt_state), losses

        rows = minibatch_indices(
            key, len(samples[0].valid), self.config.update_epochs, self.config.num_minibatches
        )
        (flat, opt_state), losses = jax.lax.scan(sgd_step, (flat, state.opt_state), rows)
        return unravel(flat), opt_state, jax.lax.pmean(jax.tree.map(jnp.mean, losses), SHARD)


def optimizer_of(config: PpoConfig) -> optax.GradientTransformation:
    updates = config.iterations * config.update_epochs * config.num_minibatches
    final_rate = 0 if config.anneal_lr else config.learning_rate
    return optax.chain(
        optax.clip_by_global_norm(config.max_grad_norm),
        optax.adam(optax.linear_schedule(config.learning_rate, final_rate, updates), eps=1e-5),
    )


def _layout(config: PpoConfig, sample_count: int) -> tuple[int, NamedSharding | None]:
    """How many shards, and their devices. With too few devices, one takes every shard."""
    shards = config.num_shards or max(jax.device_count(), CPU_DEVICES)
    if config.num_envs % shards or sample_count // config.num_minibatches % shards:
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
    """One copy, on the host, of values that are the same on every shard."""
    near = jax.tree.map(lambda x: x.addressable_data(0) if isinstance(x, Array) else x, tree)
    return jax.tree.map(lambda copies: copies[0], jax.device_get(near))


def _iteration_keys(state: TrainState, seed: Array) -> Array:
    """One for the rollout, and one for the minibatches."""
    key = jax.random.fold_in(jax.random.key(seed), state.iteration + 2)  # 0 and 1 started it
    return jax.random.split(jax.random.fold_in(key, jax.lax.axis_index(SHARD)))


def as_floats(metrics: dict[str, Array]) -> dict[str, float]:
    return {name: float(value) for name, value in _local_copy(metrics).items()}


def _to_samples(samples: Batch, carry: tuple, config: PpoConfig) -> tuple[Batch, tuple]:
    """Single rows or, for a recurrent network, [sequence, time] with the carry before each."""

    def merge(x: Array) -> Array:
        return x.reshape(x.shape[0] * x.shape[1], *x.shape[2:])

    if not jax.tree.leaves(carry):
        return jax.tree.map(merge, samples), carry
    length = config.sequence_steps
    return (
        jax.tree.map(
            lambda x: merge(x.reshape(len(x) // length, length, *x.shape[1:]).swapaxes(1, 2)),
            samples,
        ),
        jax.tree.map(lambda x: merge(x[::length]), carry),
    )


def minibatch_indices(key: Array, count: int, epochs: int, minibatches: int) -> Array:
    """Row numbers, as [epoch x minibatch, row]. Each epoch uses every row once.

    Neighbouring rows go to the minibatches in turn, from a random one. A full shuffle needs a
    sort, which on a CPU costs a good part of the update itself.
    """
    rounds = count // minibatches
    offset = jax.random.randint(key, (epochs, 1, rounds), 0, minibatches)
    position = (offset + jnp.arange(minibatches)[:, None]) % minibatches
    return (jnp.arange(rounds) * minibatches + position).reshape(-1, rounds)


def _with_advantages(
    rollout: Rollout, bonuses: dict[str, Array], last_value: Array, config: PpoConfig
) -> tuple[Batch, dict]:
    """Samples with advantages normalised over the rollout, and its unshaped statistics."""
    discount = config.gamma * ~rollout.terminated
    advantage = gae(
        rollout.reward + sum(bonuses.values()),
        rollout.value,
        last_value,
        discount,
        rollout.valid,
        config.gae_lambda,
    )
    target = advantage + rollout.value
    moments = [jnp.ones_like(target), rollout.reward, advantage, advantage**2, target, target**2]
    events = {**rollout.events, **bonuses}
    stacked = jnp.stack([*moments, *events.values()])
    sums = jax.lax.psum((stacked * rollout.valid).sum(axis=(1, 2)), SHARD)
    _, reward, mean, square, target_mean, target_square, *rates = sums / jnp.maximum(sums[0], 1)
    variance = jnp.maximum(square - mean**2, 0)
    normalised = (advantage - mean) / (jnp.sqrt(variance) + 1e-6)
    samples = Batch(*rollout[:4], normalised, target, rollout.valid, rollout.first)
    metrics = {
        "reward_per_1000": 1000 * reward,
        **{f"{name}_per_1000": 1000 * rate for name, rate in zip(events, rates, strict=True)},
        "explained_variance": 1 - variance / jnp.maximum(target_square - target_mean**2, 1e-8),
    }
    return samples, metrics
