"""Does shaping help? Steps until the policy takes half of random play's hits, in the twin."""

import argparse
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import print_table

from ranni_datasets import Revision
from ranni_datasets.ui.console import note
from ranni_features import dodge_windows
from ranni_ingest import import_files
from ranni_models import train_rudder, train_twin, train_world
from ranni_models.episodes import training_episodes
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.policies.policy import Policy
from ranni_models.twin.sim.dodge import simulate
from ranni_models.twin.sim.params import TwinParams, twin_params
from ranni_rl.ppo.learner import Ppo
from ranni_rl.runs.config import TrainConfig
from ranni_rl.runs.files import TWIN
from ranni_rl.runs.run import RunCard
from ranni_rl.tasks.boss.policy import greedy_policy
from ranni_rl.tasks.boss.shaper_models import QUICK_WORLD
from ranni_rl.tasks.boss.shapers import RudderShaper, WindowShaper, WorldShaper
from ranni_rl.tasks.dodge.environment import DodgeEnvironment
from ranni_rl.tasks.dodge.task import DodgeTask

BUDGETS = {
    "live": TrainConfig(
        num_envs=1,
        num_steps=2048,
        total_timesteps=500_000,
        update_epochs=8,
        episode_steps=1024,
        learning_rate=3e-3,
        ent_coef=0.05,
    ),
    "default": TrainConfig(),
}


def hits_per_1000(twin: TwinParams, policy: Policy) -> float:
    return 1000 * float(np.mean(simulate(twin, policy, episodes=32, seed=0).damage_taken > 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", type=Path, help="a folder of random-policy .npz files")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        compare(import_files(options.episodes, "d", workspace=folder), Path(folder), options.seeds)


def compare(revision: Revision, folder: Path, seeds: int) -> None:
    twin, rudder = train_twin(revision, folder / TWIN), train_rudder(revision)
    world = train_world(revision, config=QUICK_WORLD)
    windows, dynamics = dodge_windows(training_episodes(revision, 0, None)), twin_params(twin)
    goal = hits_per_1000(dynamics, scripted(0.1)) / 2

    def steps_to_goal(ppo: Ppo, seed: int) -> float:
        ppo.config = ppo.config.model_copy(update={"seed": seed})  # The compiled loop is reused.
        learner = ppo.init()
        for iteration in range(1, ppo.config.iterations + 1):
            learner, _ = ppo.iterate(learner)
            inputs = run.encoder, run.encoder_params, run.actions
            policy = greedy_policy(run.network, ppo.params(learner), *inputs)
            if hits_per_1000(dynamics, policy) <= goal:
                return iteration * ppo.config.rollout_steps
        return np.inf

    rows = []
    for budget, config in BUDGETS.items():
        run = DodgeTask(folder, RunCard(provenance=twin.card.provenance, config=config))
        env = DodgeEnvironment(run)
        each = [WindowShaper(windows, run), WorldShaper(world, run), RudderShaper(rudder, run)]
        medians = {}
        for name, shapers in (
            {"none": []} | {x.name: [x] for x in each} | {"all three": each}
        ).items():
            ppo = Ppo(env, run.network, config, shapers)
            steps = sorted(steps_to_goal(ppo, seed) for seed in range(seeds))
            medians[name] = statistics.median(steps)
            rows.append(
                [
                    budget,
                    name,
                    medians[name],
                    steps[0],
                    steps[-1],
                    round(medians["none"] / medians[name], 1),
                ]
            )
            note(str(rows[-1]))
    header = ["budget", "shaper", "median steps", "fewest", "most", "times fewer than none"]
    print_table(header, rows, f"Steps to {goal:.1f} hits per 1,000, over {seeds} seeds")


if __name__ == "__main__":
    main()
