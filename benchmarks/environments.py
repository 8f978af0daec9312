"""The speed of the twin as a Gymnasium environment."""

import time

import gymnasium
import numpy as np
from measure import print_table

import ranni_rl

BUDGET_S = 2


def speed(name: str, count: int) -> str:
    env = gymnasium.make_vec(name, count) if count > 1 else gymnasium.make(name)
    shape = (64, *(env.action_space.shape or ()))
    actions = (np.random.default_rng(0).random(shape) < 0.1).astype(np.int8)
    env.reset(seed=0)
    env.step(actions[0])
    steps, started_s = 0, time.perf_counter()
    while (spent_s := time.perf_counter() - started_s) < BUDGET_S:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if count == 1 and (terminated or truncated):
                env.reset()
        steps += count * len(actions)
    return f"{float(f'{steps / spent_s:.2g}'):,.0f}"


def main() -> None:
    gymnasium.register_envs(ranni_rl)
    names, counts = ("Ranni/Dodge-v0", "Ranni/Fight-v0"), (1, 256, 1024, 4096)
    rows = [[name, *(speed(name, count) for count in counts)] for name in names]
    print_table(["Side by side", *counts], rows, "Steps a second")


if __name__ == "__main__":
    main()
