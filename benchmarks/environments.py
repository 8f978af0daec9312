"""The twin as an environment: its speed, and other libraries' PPO trained on it unchanged.

Each policy learns in a twin of four folds, and is judged by our verdict on the fifth.
Stable-Baselines3 needs PyTorch, which is no dependency of ours, and is left out without it.
"""

import argparse
import importlib.util
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import gymnasium
import jax
import numpy as np
from measure import print_table

import ranni_rl
from ranni_ingest import import_files
from ranni_models import train_twin
from ranni_models.runtime import prepare_jax

# The peers get our discount, and a constant dodge penalty that was chosen in the twin.
REWARD, GAMMA, GAE_LAMBDA, ENT_COEF = {"dodge_penalty": -0.2}, 0.9, 0.9, 0.02
Trainer = Callable[[Path, Path, int], ranni_rl.Run]  # from a twin, a scratch folder and steps


def speed(name: str, count: int, budget_s: float = 2) -> list[str]:
    env = gymnasium.make_vec(name, count) if count > 1 else gymnasium.make(name)
    shape = (64, *(env.action_space.shape or ()))
    actions = (np.random.default_rng(0).random(shape) < 0.1).astype(np.int8)
    env.reset(seed=0)
    env.step(actions[0])
    steps, started_s, started_cpu_s = 0, time.perf_counter(), time.process_time()
    while time.process_time() - started_cpu_s < budget_s:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if count == 1 and (terminated or truncated):
                env.reset()
        steps += count * len(actions)
    spans_s = time.process_time() - started_cpu_s, time.perf_counter() - started_s
    return [name, f"{count:,}", *(f"{float(f'{steps / x:.2g}'):,.0f}" for x in spans_s)]


def ours(twin: Path, scratch: Path, steps: int) -> ranni_rl.Run:
    return ranni_rl.train(None, scratch / "run", {"total_timesteps": steps}, twin=twin)


def with_rejax(twin: Path, scratch: Path, steps: int) -> ranni_rl.Run:
    import rejax

    env = ranni_rl.JaxEnv("dodge", twin, **REWARD)
    ppo = rejax.PPO.create(
        env=env.to_gymnax(),
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
        num_envs=128,
        num_steps=64,
        num_epochs=4,
        num_minibatches=8,
        learning_rate=3e-3,
        gamma=GAMMA,
        gae_lambda=GAE_LAMBDA,
        ent_coef=ENT_COEF,
    ).replace(eval_callback=lambda *_: 0)
    params = jax.block_until_ready(jax.jit(ppo.train)(jax.random.PRNGKey(0)))[0].actor_ts.params

    def greedy(observations: jax.Array) -> jax.Array:
        return ppo.actor.apply(params, observations, method="_action_dist").mode()

    return env.with_policy(greedy, batched=True)


def with_sb3(twin: Path, scratch: Path, steps: int) -> ranni_rl.Run:
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    torch.set_num_threads(1)
    envs = [lambda: gymnasium.make("Ranni/Dodge-v0", twin=twin, **REWARD)] * 8

    model = PPO(
        "MlpPolicy",
        DummyVecEnv(envs),
        learning_rate=3e-3,
        n_steps=512,
        batch_size=512,
        n_epochs=4,
        gamma=GAMMA,
        gae_lambda=GAE_LAMBDA,
        ent_coef=ENT_COEF,
        seed=0,
        device="cpu",
    ).learn(steps)
    env = envs[0]().unwrapped
    return env.with_policy(lambda x: model.predict(x, deterministic=True)[0], batched=True)


TRAINERS: dict[str, tuple[Trainer, int]] = {
    "Ours": (ours, 12_000_000),
    "rejax": (with_rejax, 4_000_000),
    "Stable-Baselines3": (with_sb3, 250_000),
}


def judged(episodes: Path, scratch: Path, names: list[str]) -> list[list[str]]:
    dataset, twin, runs = import_files(episodes, "margit", workspace=scratch), scratch / "twin", {}
    train_twin(dataset, twin)
    for name in names:
        trainer, steps = TRAINERS[name]
        started_cpu_s = time.process_time()
        run = trainer(twin, scratch, steps)
        runs[name, f"{steps:,}", f"{time.process_time() - started_cpu_s:.0f}"] = run
    runs["Random, 0.1", "-", "-"] = ranni_rl.open_twin(twin).with_policy(lambda _: {"dodge": 0.1})
    found = ranni_rl.compare(list(runs.values()), dataset)
    print(found.basis, *found.warnings, sep="\n")
    return [
        [*labels, *x.headline.cells(1), x.twin.cells(1)[0]]
        for labels, x in zip(runs, found.runs, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", type=Path, nargs="?", help="real .npz episodes of random play")
    parser.add_argument("--no-speed", action="store_true")
    options = parser.parse_args()
    prepare_jax()
    if not options.no_speed:
        names, counts = ("Ranni/Dodge-v0", "Ranni/Fight-v0"), (1, 256, 1024, 4096)
        header = ["Environment", "Side by side", "Steps a CPU second", "Steps a second"]
        print_table(header, [speed(name, count) for name in names for count in counts])
    if options.episodes:
        names = list(TRAINERS)[: None if importlib.util.find_spec("stable_baselines3") else -1]
        header = ["PPO", "Steps", "CPU seconds", "Hits per 1,000 (95%)", "Less ours", "In the twin"]
        with tempfile.TemporaryDirectory() as scratch:
            print_table(header, judged(options.episodes, Path(scratch), names))


if __name__ == "__main__":
    main()
