"""Is a clone a good start for PPO, can vision read a stick figure, and do frames keep up?"""

import argparse
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import median_ms, print_table

from ranni_datasets import Revision, add_episodes
from ranni_datasets.selection import all_episodes
from ranni_datasets.ui.console import with_interval
from ranni_models import evaluate_vision, train_clone, train_vision
from ranni_models.evaluation.in_twin import TwinEvaluator
from ranni_models.evaluation.metrics import METRIC_HEADER
from ranni_models.nn.history_training import open_history_data
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.runtime import start_jax
from ranni_models.twin.record import simulated_episodes
from ranni_models.twin.sim.dodge import simulate
from ranni_models.twin.tables import SHIPPED_TWIN, Twin
from ranni_rl import TrainConfig, train
from ranni_rl.ppo.learner import Ppo
from ranni_rl.tasks.boss.policy import greedy_policy
from ranni_rl.tasks.boss.run import BossRun
from ranni_rl.tasks.boss.warm_start import initial_params
from ranni_rl.tasks.dodge.environment import DodgeEnvironment
from ranni_rl.tasks.dodge.task import DodgeTask

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from bouts import episodes_of, played

GOAL_HITS_PER_1000 = 3.0


def start_from_a_clone(teacher: BossRun, folder: Path, seeds: int) -> None:
    demos = add_episodes(
        "demos",
        simulated_episodes(teacher.twin, teacher.policy, 20, 0),
        message="",
        workspace=folder,
    )
    train_clone(
        demos, folder / "clone", test_fold=None, config={"twin": str(teacher.folder / "twin")}
    )
    clone, trial = BossRun.open(folder / "clone"), TwinEvaluator(teacher.twin, 0.1, seed=1)
    policies = {"random": scripted(0.1), "teacher": teacher.policy, "clone": clone.policy}
    scores = {name: trial.score(policy) for name, policy in policies.items()}
    rows = [
        (name, with_interval(x.hits_per_1000, x.hits_interval, 1)) for name, x in scores.items()
    ]
    print_table(("policy", "hits per 1,000 in the twin"), rows, "A clone of 20 episodes")
    rows = []
    for name, init in (("nothing", None), ("the clone", str(clone.folder))):
        config = TrainConfig.parse({"init": init}, "The config")
        run = DodgeTask(teacher.folder, teacher.card.model_copy(update={"config": config}))
        params = initial_params(run, clone) if init else None
        ppo = Ppo(DodgeEnvironment(run), run.network, config)
        steps = [steps_to_goal(run, trial, ppo, params, seed) for seed in range(seeds)]
        rows.append((name, statistics.median(steps), min(steps), max(steps)))
    print_table(
        ("PPO from", "median steps", "fewest", "most"),
        rows,
        f"To {GOAL_HITS_PER_1000} hits per 1,000",
    )


def steps_to_goal(run: BossRun, trial: TwinEvaluator, ppo: Ppo, params: object, seed: int) -> float:
    ppo.config = ppo.config.model_copy(update={"seed": seed})  # The compiled loop is reused.
    learner = ppo.init(params)
    for iteration in range(1, ppo.config.iterations + 1):
        learner, _ = ppo.iterate(learner)
        if iteration % 5 == 0:
            inputs = run.encoder, run.encoder_params, run.actions
            policy = greedy_policy(run.network, ppo.params(learner), *inputs)
            hits = simulate(trial.dynamics, policy, episodes=64, seed=0).damage_taken > 0
            if 1000 * hits.mean() <= GOAL_HITS_PER_1000:
                return iteration * ppo.config.rollout_steps
    return np.inf


def vision(filmed: Revision, folder: Path) -> None:
    started_s = time.perf_counter()
    config = train_vision(filmed, folder / "eye").card.config
    whole_s = time.perf_counter() - started_s
    scores = evaluate_vision(folder / "eye", filmed)
    print_table(METRIC_HEADER, scores.rows(), scores.basis)
    selection, started_s = all_episodes(filmed), time.perf_counter()
    with open_history_data(
        selection, steps := selection.steps(["video_time_s"]), None, config
    ) as rows:
        decoding_s, rng = time.perf_counter() - started_s, np.random.default_rng(0)
        loading_ms, _ = median_ms(
            lambda: rows.subsequences(
                rng.integers(len(steps), size=config.batch_windows), config.window_steps
            )
        )
    timings = [
        (
            round(decoding_s, 1),
            round(loading_ms, 1),
            round(1000 * (whole_s - decoding_s) / config.updates, 1),
        )
    ]
    print_table(
        ("decoding once, s", "loading a batch, ms", "a whole update, ms"),
        timings,
        f"{len(steps):,} frames",
    )


def new_teacher(folder: Path) -> Path:
    episodes = simulated_episodes(Twin.load(SHIPPED_TWIN), scripted(0.1), 180, seed=0)
    return train(
        add_episodes("random", episodes, message="", workspace=folder), folder / "run"
    ).folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", help="a finished dodge run; one is trained if it is left out")
    parser.add_argument("parts", nargs="*", default=["clone", "vision"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    start_jax()
    with TemporaryDirectory() as name:
        teacher = BossRun.open(options.run or new_teacher(Path(name)))
        if "clone" in options.parts:
            start_from_a_clone(teacher, Path(name), options.seeds)
        if "vision" in options.parts:
            episodes = episodes_of(played(teacher.twin, teacher.policy, 24, 640), video=True)
            vision(add_episodes("filmed", episodes, message="", workspace=name), Path(name))


if __name__ == "__main__":
    main()
