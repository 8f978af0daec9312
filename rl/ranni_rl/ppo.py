"""One PPO iteration, rollout and update compiled together.

The environments are split into shards. Each shard plays and differentiates on its own device,
and the shards average their gradients, so the result is that of one large batch.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ranni_models.runtime import CPU_DEVICES, prepare_jax
from ranni_rl.config import PpoConfig
from ranni_rl.environment import Environment
from ranni_rl.network import ActorCritic
from ranni_rl.objective import Sample, gae, ppo_loss
from ranni_rl.rollout import SHARD, Player, Rollout, collect, start_players
from ranni_rl.shapers import Shaper


class Learner(NamedTuple):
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
        self.network = ActorCritic(config, env.key_count, env.token_count)
        minibatch = config.rollout_steps // config.num_minibatches
        divisible = config.num_envs % CPU_DEVICES == 0 and minibatch % CPU_DEVICES == 0
        self._shards = CPU_DEVICES if divisible else 1
        updates = config.iterations * config.update_epochs * config.num_minibatches
        final_rate = 0 if config.anneal_lr else config.learning_rate
        self._optimiser = optax.chain(
            optax.clip_by_global_norm(config.max_grad_norm),
            optax.adam(optax.linear_schedule(config.learning_rate, final_rate, updates), eps=1e-5),
        )
        self._start = self._over_shards(self._start_shard)
        self._iterate = self._over_shards(self._iterate_shard)

    def start(self) -> Learner:
        return self._start(self._seeds())

    def iterate(self, learner: Learner) -> tuple[Learner, dict[str, float]]:
        """Play one rollout and learn from it."""
        learner, metrics = self._iterate(learner, self._seeds())
        return learner, {name: float(value[0]) for name, value in jax.device_get(metrics).items()}

    @staticmethod
    def weights(learner: Learner) -> Any:
        return jax.tree.map(lambda copies: copies[0], jax.device_get(learner.weights))

    def _progress(self, learner: Learner) -> Array:
        return learner.iteration / self.config.iterations

    def _seeds(self) -> np.ndarray:
        return np.full(self._shards, self.config.seed, np.uint32)

    def _over_shards(self, function: Callable) -> Callable:
        devices = jax.devices()[: self._shards]
        if len(devices) < self._shards:
            return jax.jit(jax.vmap(function, axis_name=SHARD))

        def on_device(*blocks: Any) -> Any:
            results = function(*jax.tree.map(lambda block: block[0], blocks))
            return jax.tree.map(lambda result: jnp.asarray(result)[None], results)

        mesh, split = Mesh(np.array(devices), (SHARD,)), PartitionSpec(SHARD)
        sharded = jax.shard_map(
            on_device, mesh=mesh, in_specs=split, out_specs=split, check_vma=False
        )
        return jax.jit(sharded, in_shardings=NamedSharding(mesh, split))

    def _start_shard(self, seed: Array) -> Learner:
        weights_key, players_key = jax.random.split(jax.random.key(seed))
        players_key = jax.random.fold_in(players_key, jax.lax.axis_index(SHARD))
        players = start_players(self.env, players_key, self.config.num_envs // self._shards)
        weights = self.network.init(weights_key, jax.vmap(self.env.observe)(players.state))
        optimiser = self._optimiser.init(ravel_pytree(weights)[0])
        shaping = tuple(shaper.start(len(players.live)) for shaper in self._shapers)
        return Learner(jnp.int32(0), weights, optimiser, players, shaping)

    def _iterate_shard(self, learner: Learner, seed: Array) -> tuple[Learner, dict[str, Array]]:
        key = jax.random.fold_in(jax.random.key(seed), learner.iteration + 2)  # 0 and 1 started it
        play_key, deal_key = jax.random.split(jax.random.fold_in(key, jax.lax.axis_index(SHARD)))
        forward = partial(self.network.apply, learner.weights)
        players, rollout, last_value = collect(
            self.env,
            forward,
            learner.players,
            play_key,
            self.config.num_steps,
            self._progress(learner),
        )
        shaping, bonuses = [], {}
        for shaper, state in zip(self._shapers, learner.shaping, strict=True):
            state, bonuses[f"{shaper.name}_shaping"] = shaper.shape(
                state, rollout, learner.iteration
            )
            shaping.append(state)
        samples, metrics = _prepare(rollout, bonuses, last_value, self.config)
        weights, optimiser, losses = self._learn(learner, samples, deal_key)
        return Learner(
            learner.iteration + 1, weights, optimiser, players, tuple(shaping)
        ), metrics | losses

    def _learn(self, learner: Learner, samples: Sample, key: Array) -> tuple[Any, Any, dict]:
        # As one vector, the gradient takes one exchange between shards and one optimiser kernel.
        flat, unravel = ravel_pytree(learner.weights)
        ent_coef = self.config.ent_coef * (1 - self.config.anneal_ent * self._progress(learner))

        def loss(weights: Any, minibatch: Sample) -> tuple[Array, dict[str, Array]]:
            outputs: Any = self.network.apply(weights, minibatch.observation)
            return ppo_loss(outputs[0], outputs[1], minibatch, self.config, ent_coef)

        def descend(state: tuple[Any, Any], rows: Array) -> tuple[tuple[Any, Any], dict]:
            flat, optimiser = state
            minibatch = jax.tree.map(lambda x: x.at[rows].get(mode="promise_in_bounds"), samples)
            gradient, losses = jax.grad(loss, has_aux=True)(unravel(flat), minibatch)
            gradient = jax.lax.pmean(ravel_pytree(gradient)[0], SHARD)
            change, optimiser = self._optimiser.update(gradient, optimiser)
            return (flat + change, optimiser), losses

        rows = deal(key, len(samples.live), self.config.update_epochs, self.config.num_minibatches)
        (flat, optimiser), losses = jax.lax.scan(descend, (flat, learner.optimiser), rows)
        return unravel(flat), optimiser, jax.lax.pmean(jax.tree.map(jnp.mean, losses), SHARD)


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
    """Flat samples with advantages normalised over the rollout, and its unshaped statistics."""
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
    samples = Sample(*rollout[:4], normalised, target, rollout.live)
    metrics = {
        "reward_per_1000": 1000 * reward,
        **{f"{name}_per_1000": 1000 * rate for name, rate in zip(events, rates, strict=True)},
        "explained_variance": 1 - variance / jnp.maximum(target_square - target_mean**2, 1e-8),
    }
    return jax.tree.map(lambda x: x.reshape(target.size, *x.shape[2:]), samples), metrics
