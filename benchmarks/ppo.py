"""Our PPO beside rejax's: the same CartPole, networks and hyperparameters, in one run."""

import argparse
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnax
import jax
import jax.numpy as jnp
import rejax
from measure import median_ms

from ranni_datasets.console import print_table
from ranni_models.encoder import Observation
from ranni_models.runtime import prepare_jax
from ranni_rl.config import PpoConfig
from ranni_rl.environment import Outcome
from ranni_rl.heads import Keys
from ranni_rl.ppo import Ppo

NO_TOKENS = 0


class CartPole:
    """gymnax's environment, which rejax plays too, behind our interface."""

    head, token_count = Keys(1), 0

    def __init__(self) -> None:
        self.env, self.params = gymnax.make("CartPole-v1")

    def reset(self, key: jax.Array) -> Any:
        return self.env.reset_env(key, self.params)[1]

    def observe(self, state: Any) -> Observation:
        return Observation(self.env.get_obs(state), jnp.zeros(NO_TOKENS, jnp.int32))

    def step(
        self, key: jax.Array, state: Any, keys_down: jax.Array, progress: jax.Array
    ) -> tuple[Any, Outcome]:
        action = keys_down[0].astype(jnp.int32)
        _, state, reward, done, _ = self.env.step_env(key, state, action, self.params)
        timed_out = state.time >= self.params.max_steps_in_episode
        return state, Outcome(reward, done & ~timed_out, timed_out, {})


def mean_return(act: Callable) -> float:
    env, params = gymnax.make("CartPole-v1")
    return float(rejax.evaluate.evaluate(act, jax.random.key(0), env, params, 128, 500)[1].mean())


def run_ours(ppo: Ppo) -> tuple[float, float]:
    """Steps a second, not counting the steps that only reset, and the final return."""
    started, steps = time.perf_counter(), 0.0
    learner = ppo.start()
    for _ in range(ppo.config.iterations):
        learner, metrics = ppo.iterate(learner)
        steps += ppo.config.rollout_steps / (1 + metrics["episodes_per_1000"] / 1000)
    rate, weights = steps / (time.perf_counter() - started), ppo.weights(learner)

    def act(features: jax.Array, key: jax.Array) -> jax.Array:
        logits, _, _ = ppo.network.step(weights, Observation(features, jnp.zeros(NO_TOKENS, int)))
        return jax.random.bernoulli(key, jax.nn.sigmoid(logits[0])).astype(jnp.int32)

    return rate, mean_return(act)


def build_rejax(config: PpoConfig) -> Any:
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


def multiplications(config: PpoConfig) -> int:
    """In the two networks' square layers, for each step: once to act, and three times an epoch."""
    return 2 * config.hidden_sizes[0] ** 2 * (1 + 3 * config.update_epochs)


def bare_rate(config: PpoConfig) -> float:
    """Multiplications a second with nothing else to do, at a minibatch's shape, on both devices."""
    rows, width, products = (
        config.rollout_steps // config.num_minibatches // 2,
        config.hidden_sizes[0],
        400,
    )
    chain = jax.jit(lambda x, w: jax.lax.fori_loop(0, products, lambda _, x: x @ w, x))
    inputs = [
        jax.device_put((jnp.ones((rows, width)), jnp.eye(width)), x) for x in jax.devices()[:2]
    ]
    with ThreadPoolExecutor(2) as pool:
        elapsed_ms, _ = median_ms(
            lambda: list(pool.map(lambda x: chain(*x).block_until_ready(), inputs))
        )
    return len(inputs) * products * rows * width**2 / (elapsed_ms / 1000)


def compare(config: PpoConfig, seeds: int) -> list[list[Any]]:
    mixed = config.model_copy(update={"mixed_precision": True})
    ours = {"ours": Ppo(CartPole(), config), "ours, mixed_precision": Ppo(CartPole(), mixed)}
    for ppo in ours.values():
        ppo.iterate(ppo.start())
    theirs = build_rejax(config)
    train = jax.jit(theirs.train).lower(jax.random.PRNGKey(0)).compile()
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in (*ours, "rejax")}
    for seed in range(seeds):  # in turn, so that a busy moment costs both alike
        for name, ppo in ours.items():
            ppo.config = ppo.config.model_copy(update={"seed": seed})
            results[name].append(run_ours(ppo))
        started = time.perf_counter()
        state, _ = jax.block_until_ready(train(jax.random.PRNGKey(seed)))
        rate = config.total_timesteps / (time.perf_counter() - started)
        results["rejax"].append((rate, mean_return(theirs.make_act(state))))
    shares = multiplications(config) / bare_rate(config)
    rates = {name: statistics.median(rate for rate, _ in runs) for name, runs in results.items()}
    return [
        [
            name,
            round(rates[name]),
            round(rates[name] / rates["rejax"], 2),
            f"{rates[name] * shares:.0%}",
            [round(r) for _, r in runs],
        ]
        for name, runs in results.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--activation", default="tanh")
    parser.add_argument("--rollouts", type=int, default=80)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    prepare_jax()
    config = PpoConfig(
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
    )
    print_table(
        [
            "PPO",
            "steps a second",
            "ratio",
            "share of the bare float32 product rate",
            "final return by seed (best 500)",
        ],
        compare(config, options.seeds),
        f"CartPole, {options.width} x {options.width} {options.activation}, compile time apart",
    )


if __name__ == "__main__":
    main()
