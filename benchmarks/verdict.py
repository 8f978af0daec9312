"""The verdict's estimate against the truth, in the stand-in, whose rules no twin shares.

python benchmarks/verdict.py --keep FOLDER

Policies from good to bad play the stand-in, which gives the truth. Each is then estimated from
sets of random play. Whatever is in FOLDER already is used again.
"""

import argparse
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from measure import print_records
from stand_in_play import SIDE_BY_SIDE, play_stand_in

from ranni_datasets import Revision, add_episodes
from ranni_datasets.game.profile import USUAL_DODGE_PROB, load_profile
from ranni_models.evaluation.doubly_robust import Visits, estimate_hits
from ranni_models.evaluation.holdout import open_holdout
from ranni_models.evaluation.judge import Judge
from ranni_models.evaluation.off_policy import estimate_rates, importance_weights, logged_rows
from ranni_models.observations.actions import DODGE_ACTIONS
from ranni_models.policies.dodge_scripts import expert_timing, scripted
from ranni_models.policies.policy import Policy
from ranni_models.runtime import start_jax
from ranni_models.twin.fitting.train import train_twin
from ranni_models.twin.record import trajectory_episodes
from ranni_models.twin.sim.dodge import Trajectory
from ranni_models.twin.tables import SHIPPED_TWIN, Twin
from ranni_rl import train
from ranni_rl.tasks.boss.run import BossRun

SIZES = (180, 45)  # episodes in a set
SETS_TO_A_TWIN = 2
# The seeds below these fit the twins, and are those on which the estimator was chosen.
FIRST_JUDGED_SEED, TRUTH_SEEDS = 1080, range(100_000, 100_144)
RANDOM = "random, 0.1"


def kept_play(folder: Path, name: str, policy: Policy, seeds: range) -> Trajectory:
    if not (path := folder / f"{name} {seeds.start}-{seeds.stop}.npz").exists():
        np.savez(path, **play_stand_in(policy, seeds)._asdict())
    return Trajectory(**np.load(path))


def random_play(folder: Path, seeds: range) -> Trajectory:
    batches = (range(first, first + SIDE_BY_SIDE) for first in seeds[::SIDE_BY_SIDE])
    parts = [kept_play(folder, RANDOM, scripted(USUAL_DODGE_PROB), x) for x in batches]
    return Trajectory(*map(np.concatenate, zip(*parts, strict=True)))


def random_dataset(folder: Path, first_seed: int) -> Revision:
    played = random_play(folder, range(first_seed, first_seed + SIZES[0]))
    episodes = trajectory_episodes(played, Twin.load(SHIPPED_TWIN), "stand-in")
    return add_episodes(f"from-{first_seed}", episodes, message="", workspace=folder)


def trained(folder: Path, name: str, **config: int) -> BossRun:
    if not (folder / name / "policy.safetensors").exists():
        train(random_dataset(folder, 0), folder / name, config, workspace=folder)
    return BossRun.open(folder / name)


@cache
def policies(folder: Path) -> dict[str, Policy]:
    good, profile = trained(folder, "good").policy, load_profile("margit", folder)
    return {
        "trained": good,
        "trained briefly": trained(folder, "short", total_timesteps=130_000).policy,
        "trained, 3% of keys flipped": good.with_flips(np.float32(0.03 * DODGE_ACTIONS.mask)),
        "expert, 4 steps early": expert_timing(profile, 9, 4),
        "every 7th step": scripted(period_steps=7),
        "random, 0.2": scripted(0.2),
        "expert, 2 steps early": expert_timing(profile, 9, 2),
        RANDOM: scripted(USUAL_DODGE_PROB),
        "never": scripted(),
    }


@cache
def twin_of(folder: Path, index: int) -> Twin:
    """The first is the one that the policies were trained in."""
    if index == 0:
        return trained(folder, "good").twin
    return train_twin(random_dataset(folder, index * SIZES[0]))


@cache
def played_in(folder: Path, index: int, name: str) -> pl.DataFrame:
    judge = Judge([twin_of(folder, index)], None, seed=index)
    return judge.situations(judge.play([policies(folder)[name]]))


def judge_set(folder: Path, index: int) -> pl.DataFrame:
    """Each policy's estimates from one set of 180 episodes, and from each quarter of it."""
    if (path := folder / f"estimates-{index}.parquet").exists():
        return pl.read_parquet(path)
    twin = twin_of(folder, index // SETS_TO_A_TWIN)
    revision = random_dataset(folder, FIRST_JUDGED_SEED + index * SIZES[0])
    holdout = open_holdout(twin.card.provenance, revision, keep_fitted=True)
    recorded, rows = Judge([twin], holdout).recorded, []
    episode = recorded["episode_id"].rle_id().to_numpy()
    for name, policy in policies(folder).items():
        played = played_in(folder, index // SETS_TO_A_TWIN, name)
        visits, p_dodge = Visits.of(played), policy.dodge_probs(holdout.steps)
        for size in SIZES:
            for part in range(SIZES[0] // size):
                kept = episode // size == part
                logged = logged_rows(holdout.labelled.filter(kept), twin.step_hz)
                own = recorded.filter(kept)
                own = own.with_columns(weight=importance_weights(logged, p_dodge[kept]))
                robust = estimate_hits(own.filter(logged.scored), visits)
                free = estimate_rates(logged, p_dodge[kept])
                found = {
                    "doubly robust": (robust.rate, robust.interval),
                    "model-free": (free.hits_per_1000, free.hits_interval),
                    "twin alone": (visits.hits_per_1000.mean(), None),
                }
                rows += [
                    (name, size, method, rate, *(span or (None, None)))
                    for method, (rate, span) in found.items()
                ]
    schema = "policy", "episodes", "method", "rate", "low", "high"
    (table := pl.DataFrame(rows, schema, orient="row")).write_parquet(path)
    return table


def truth(folder: Path, name: str) -> tuple[str, float, float]:
    """The policy's own hits per 1,000 steps in the stand-in, and their standard error."""
    if name == RANDOM:
        played = random_play(folder, range(FIRST_JUDGED_SEED))
    else:
        played = kept_play(folder, name, policies(folder)[name], TRUTH_SEEDS)
    rates = 1000 * (played.damage_taken > 0).mean(axis=1)
    return name, rates.mean(), rates.std(ddof=1) / len(rates) ** 0.5


def report(folder: Path, sets: int) -> None:
    truths = [truth(folder, name) for name in policies(folder)]
    table = pl.concat(judge_set(folder, index) for index in range(sets)).join(
        pl.DataFrame(truths, ["policy", "truth", "truth's error"], orient="row"), on="policy"
    )
    error = pl.col("rate") - pl.col("truth")
    scores = {
        "estimates": pl.len(),
        "mean error": error.mean().round(2),
        "RMS error": (error**2).mean().sqrt().round(2),
        "interval holds": pl.col("truth").is_between("low", "high").mean().round(2),
        "width": (pl.col("high") - pl.col("low")).mean().round(1),
    }
    by_method = ["episodes", "method"]
    print_records(table.group_by(by_method).agg(**scores).sort(by_method).to_dicts(), "All")
    by_policy = table.filter(pl.col("method") != "twin alone").group_by(*by_method, "policy")
    each = by_policy.agg(pl.mean("truth", "truth's error").round(2), **scores)
    print_records(each.sort(*by_method, "truth").to_dicts(), "Each policy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the play, runs and estimates")
    parser.add_argument("--sets", type=int, default=4, help="of 180 episodes")
    options = parser.parse_args()
    start_jax()
    with TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        report(folder.resolve(), options.sets)


if __name__ == "__main__":
    main()
