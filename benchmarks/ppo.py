"""Our PPO beside rejax's: the same CartPole, networks and hyperparameters, in one run.

Ours splits one training over two cores. rejax cannot, so it is also timed with a seed on each core.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import gymnax
import jax
import jax.numpy as jnp
import rejax
from measure import print_table

from ranni_models.nn.observation import Observation
from ranni_models.runtime import prepare_jax
from ranni_rl.ppo.distributions import MultiBernoulli
from ranni_rl.ppo.environment import TimeStep
from ranni_rl.ppo.learner import Ppo
from ranni_rl.ppo.network import ActorCritic
from ranni_rl.runs.config import TrainConfig

NO_CLIPPING = 1e9  # rejax clips each element of a gradient and we clip its norm, so neither does.
REJAX_ALONE, REJAX_PAIR = "rejax", "rejax, a seed on each core"

Trainer = Callable[[int], tuple[float, float]]  # from a seed to steps a second and the final return


class CartPole:
    """gymnax's environment, which rejax plays too, behind our interface."""

    def __init__(self) -> None:
        self.env, self.params = gymnax.make("CartPole-v1")

    def reset(self, key: jax.Array) -> Any:
        return self.env.reset_env(key, self.params)[1]

    def observe(self, state: Any) -> Observation:
        return Observation.of(cart=self.env.get_obs(state))

    def step(
        self, key: jax.Array, state: Any, keys_down: jax.Array, progress: jax.Array
    ) -> tuple[Any, TimeStep]:
        action = keys_down[0].astype(jnp.int32)
        _, state, reward, done, _ = self.env.step_env(key, state, action, self.params)
        timed_out = state.time >= self.params.max_steps_in_episode
        return state, TimeStep(reward, done & ~timed_out, timed_out, {})


def mean_return(act: Callable) -> jax.Array:
    env, params = gymnax.make("CartPole-v1")
    return rejax.evaluate.evaluate(act, jax.random.key(0), env, params, 128, 500)[1].mean()


def our_trainer(config: TrainConfig) -> Trainer:
    """Compiled before it is returned. Steps that only reset are not counted."""
    ppo = Ppo(CartPole(), ActorCritic(MultiBernoulli(1), config, token_count=0), config)
    ppo.iterate(ppo.init())

    def act(params: Any, features: jax.Array, key: jax.Array) -> jax.Array:
        logits, _, _ = ppo.network.step_one(
            params, Observation.of(cart=features), ppo.network.initial_carry(1)
        )
        return jax.random.bernoulli(key, jax.nn.sigmoid(logits[0])).astype(jnp.int32)

    score = jax.jit(lambda params: mean_return(partial(act, params)))

    def train(seed: int) -> tuple[float, float]:
        ppo.config = config.model_copy(update={"seed": seed})
        started_s, steps = time.perf_counter(), 0.0
        state = ppo.init()
        for _ in range(config.iterations):
            state, metrics = ppo.iterate(state)
            steps += config.rollout_steps / (1 + metrics["episodes_per_1000"] / 1000)
        jax.block_until_ready(state)
        return steps / (time.perf_counter() - started_s), float(score(ppo.params(state)))

    return train


def rejax_trainer(config: TrainConfig, at_once: int) -> Trainer:
    """Compiled whole before it is returned. It counts the steps of `at_once` trainings together."""
    algorithm, devices = build_rejax(config), jax.devices()[:at_once]
    program = jax.jit(algorithm.train)
    score = jax.jit(lambda state: mean_return(algorithm.make_act(state)))

    def keys(seed: int) -> list[jax.Array]:
        return [
            jax.device_put(jax.random.PRNGKey(seed + 1000 * n), x) for n, x in enumerate(devices)
        ]

    programs = [program.lower(key).compile() for key in keys(0)]

    def train(seed: int) -> tuple[float, float]:
        started_s = time.perf_counter()
        with ThreadPoolExecutor(at_once) as pool:
            ends = pool.map(lambda run, key: jax.block_until_ready(run(key)), programs, keys(seed))
            (state, _), *_ = ends
        rate = at_once * config.total_timesteps / (time.perf_counter() - started_s)
        return rate, float(score(state))

    return train


def build_rejax(config: TrainConfig) -> Any:
    shared = ["num_envs", "num_steps", "num_minibatches", "learning_rate", "gamma", "gae_lambda"]
    shared += ["clip_eps", "ent_coef", "vf_coef", "max_grad_norm", "total_timesteps"]
    algorithm = rejax.PPO.create(
        env="CartPole-v1",
        num_epochs=config.update_epochs,
        eval_freq=config.total_timesteps,
        skip_initial_evaluation=True,
        agent_kwargs={"activation": config.activation, "hidden_layer_sizes": config.hidden_sizes},
        **{name: getattr(config, name) for name in shared},
    )
    return algorithm.replace(eval_callback=lambda *_: 0)


def compare(config: TrainConfig, seeds: int, mixed_precision: bool) -> list[list[Any]]:
    trainers = {"Ours": our_trainer(config)}
    if mixed_precision:
        mixed = config.model_copy(update={"mixed_precision": True})
        trainers["Ours, with `mixed_precision`"] = our_trainer(mixed)
    trainers |= {REJAX_ALONE: rejax_trainer(config, 1), REJAX_PAIR: rejax_trainer(config, 2)}
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in trainers}
    for seed in range(seeds):  # in turn, so that a busy moment costs all alike
        for name, train in trainers.items():
            results[name].append(train(seed))
    rates = {name: statistics.median(rate for rate, _ in runs) for name, runs in results.items()}
    best = max(rates[REJAX_ALONE], rates[REJAX_PAIR])
    width = config.hidden_sizes[0]
    return [
        [
            f"{width} x {width}, {config.update_epochs} epochs",
            name,
            f"{round(rates[name], -2):,.0f}",
            f"{rates[name] / best:.2f}",
            [round(final_return) for _, final_return in runs],
        ]
        for name, runs in results.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--activation", default="tanh")
    parser.add_argument("--rollouts", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--mixed-precision", action="store_true", help="also time ours with it")
    options = parser.parse_args()
    prepare_jax()
    config = TrainConfig(
        num_envs=256,
        num_steps=64,
        num_minibatches=8,
        update_epochs=options.epochs,
        total_timesteps=options.rollouts * 256 * 64,
        hidden_sizes=(options.width, options.width),
        activation=options.activation,
        shared_trunk=False,
        clip_vloss=True,
        anneal_lr=False,
        anneal_ent=False,
        initial_key_prob=0.5,
        learning_rate=3e-3,
        ent_coef=0.01,
        gamma=0.99,
        gae_lambda=0.95,
        max_grad_norm=NO_CLIPPING,
    )
    header = ["Network", "PPO", "Steps a second", "Ratio to rejax's best", "Final return by seed"]
    print_table(header, compare(config, options.seeds, options.mixed_precision))


if __name__ == "__main__":
    main()
