"""Our PPO beside rejax and Stable-Baselines3, in the twin of the real episodes.

Each training has a process of its own and no compilation cache. Its time runs from the process's
start until the policy is ready. Stable-Baselines3 needs PyTorch, and is left out without it.
"""

import argparse
import importlib.util
import multiprocessing
import random
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from peer_trainers import TRAINERS

import ranni_ingest
import ranni_models
import ranni_rl

TARGET_HITS = 2.5  # per 1,000 steps in the twin
FIRST_STEPS, MOST_STEPS = 2**18, 2**23
SEARCHED = {
    "num_envs": [256, 512],
    "num_steps": [16, 32],
    "update_epochs": [1, 2, 3],
    "num_minibatches": [4, 8, 16],
    "hidden_sizes": [[32, 32], [64, 64]],
    "learning_rate": [0.002, 0.005, 0.01],
    "gamma": [0.8, 0.9],
    "gae_lambda": [0.8, 0.9, 1.0],
    "ent_coef": [0.01, 0.05, 0.15],
    "dodge_penalty": [-0.1, -0.2, -0.35],
    "episode_steps": [24, 128, 1024],
}
# What nine trials of --search found for each, in the order of those keys.
BEST = {
    name: dict(zip(SEARCHED, values, strict=True))
    for name, values in {
        "Ours": (512, 32, 2, 16, [64, 64], 0.005, 0.9, 0.9, 0.05, -0.2, 1024),
        "rejax": (512, 32, 3, 8, [32, 32], 0.002, 0.9, 0.9, 0.05, -0.1, 1024),
        "Stable-Baselines3": (512, 32, 3, 16, [32, 32], 0.005, 0.9, 1.0, 0.05, -0.1, 1024),
    }.items()
}
FIGHT = {"total_timesteps": 2**21, "num_envs": 512, "num_steps": 64, "update_epochs": 2}
FIGHT |= {"num_minibatches": 16, "hidden_sizes": [96, 64], "learning_rate": 2.5e-3, "gamma": 0.98}


class Trial(NamedTuple):
    seconds: float
    twin_hits: float = 0
    verdict: str = ""


def _trial(name: str, task: str, twin: Path, settings: dict, judged: bool, began_s: float) -> Trial:
    run = TRAINERS[name](task, twin, settings)
    seconds = time.time() - began_s
    if task == "fight":
        return Trial(seconds)

    from ranni_datasets.ui.console import with_interval
    from ranni_models.evaluation.in_twin import TwinEvaluator

    hits = TwinEvaluator(run.twin, 0.1, seed=0).score(run.policy).hits_per_1000
    if not judged:
        return Trial(seconds, hits)
    real = ranni_rl.evaluate(run, "margit", workspace=twin.parent).real
    return Trial(seconds, hits, with_interval(real.hits_per_1000, real.hits_interval, 1))


def trial(name: str, task: str, twin: Path, settings: dict, *, judged: bool = False) -> Trial:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        inputs = name, task, twin, {"seed": 0} | settings, judged, time.time()
        found = process.submit(_trial, *inputs).result()
    print(f"{name}: {found.twin_hits:.2f} hits in {found.seconds:.1f} s, {settings}", flush=True)
    return found


def search(name: str, twin: Path, trials: int) -> None:
    """Each trial redraws three of the best settings so far. Its steps suit their cost."""
    draws, best_hits = random.Random(0), float("inf")
    best = {key: values[len(values) // 2] for key, values in SEARCHED.items()}
    for number in range(trials):
        changed = draws.sample([*SEARCHED], 3 * (number > 0))
        tried = best | {key: draws.choice(SEARCHED[key]) for key in changed}
        cost = (1 + tried["update_epochs"]) * (64 + tried["hidden_sizes"][0]) / 256
        tried["total_timesteps"] = round(2**20 / cost)
        if (hits := trial(name, "dodge", twin, tried | {"seed": 100}).twin_hits) < best_hits:
            best, best_hits = tried, hits
    print(f"Best for {name}: {best}")


def until_target(name: str, twin: Path, seeds: int) -> dict[str, Any]:
    """Doubles the steps until the median seed reaches the target."""
    steps = FIRST_STEPS
    while True:
        settings = [BEST[name] | {"total_timesteps": steps, "seed": x} for x in range(seeds)]
        found = [trial(name, "dodge", twin, x, judged=x["seed"] == 0) for x in settings]
        if statistics.median(x.twin_hits for x in found) <= TARGET_HITS or steps >= MOST_STEPS:
            return {
                "PPO": name,
                "Steps": steps,
                "Seconds": round(statistics.median(x.seconds for x in found), 1),
                "In the twin, by seed": ", ".join(f"{x.twin_hits:.2f}" for x in found),
                "Verdict on the first seed": found[0].verdict,
            }
        steps *= 2


def main() -> None:
    from measure import print_records

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", type=Path, help="real .npz episodes of random play")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--search", type=int, metavar="TRIALS", help="look for better settings")
    parser.add_argument("--only", choices=TRAINERS)
    options = parser.parse_args()
    names = [*TRAINERS][: None if importlib.util.find_spec("stable_baselines3") else -1]
    names = [options.only] if options.only else names
    with TemporaryDirectory() as scratch:
        dataset = ranni_ingest.import_files(options.episodes, "margit", workspace=scratch)
        ranni_models.train_twin(dataset, twin := Path(scratch, "twin"))
        if options.search:
            for name in names:
                search(name, twin, options.search)
            return
        dodging = [until_target(name, twin, options.seeds) for name in names]
        rates = [FIGHT["total_timesteps"] / trial(x, "fight", twin, FIGHT).seconds for x in names]
    for row, rate in zip(dodging, rates, strict=True):
        row["Fight steps a second"] = int(round(rate, -3))
    print_records(dodging, f"Until {TARGET_HITS} hits per 1,000 steps")


if __name__ == "__main__":
    main()
