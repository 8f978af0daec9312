"""Judging a run on recordings that neither its twin nor its policy saw."""

import jax
import numpy as np
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.splits import FOLDS, fold_of
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note
from ranni_models.evaluation.holdout import Holdout, open_holdout
from ranni_models.evaluation.in_twin import TwinEvaluator
from ranni_models.evaluation.off_policy import DodgeRates, estimate_rates, observed_rates
from ranni_models.observations.actions import DODGE_ACTIONS
from ranni_models.observations.raw import recorded_observations
from ranni_models.policies.dodge_scripts import baselines
from ranni_models.twin.sim.dodge import Trajectory
from ranni_models.world.imagination import imagine
from ranni_rl.runs import files
from ranni_rl.runs.report import write_report
from ranni_rl.runs.run import RunLike
from ranni_rl.runs.train import train
from ranni_rl.runs.verdicts import keep_verdict
from ranni_rl.tasks.boss.run import BossRun
from ranni_rl.tasks.boss.shaper_models import world_model_of
from ranni_rl.tasks.dodge.report import timing_section, verdict_section
from ranni_rl.tasks.dodge.verdict import Scores, Verdict

IMAGINED_EPISODES = 64


def evaluate(
    run: RunLike,
    dataset: str | Revision | None = None,
    *,
    cross_validate: bool = False,
    world_model: bool = True,
    seed: int = 0,
    workspace: Workspace = None,
) -> Verdict:
    """Estimate the run's hit rate beside the baselines', keep that verdict, and update its report.

    `cross_validate` trains the same config for each other fold, so that every episode counts.
    `world_model` also lets the policy play in a world model, which is fitted once for each run.
    """
    run = BossRun.open(run)
    if run.actions != DODGE_ACTIONS:
        raise RanniError(f"Recordings can judge only the dodge task. Call assess for {run.folder}.")
    provenance, policy = run.provenance, run.policy_without_frames
    if cross_validate and not run.learned_in_its_twin:
        raise RanniError(
            "Only a run that learned from scratch, in its own twin, can be cross-validated."
        )
    revision = open_dataset(dataset or provenance.reference, workspace)
    world_model &= run.learned_in_its_twin
    if cross_validate and revision.id != provenance.revision:
        raise RanniError(
            f"Cross-validation judges a run on its own revision, not on {revision}. "
            "Leave out --dataset or --cross-validate."
        )
    if cross_validate and (run.config.world_model or run.config.rudder_model):
        raise RanniError(
            "A named shaper model has seen the other folds. To cross-validate, train without "
            "naming it, so that each fold builds its own."
        )
    holdout = open_holdout(provenance, revision, keep_fitted=cross_validate)
    runs = _fold_runs(run, revision) if cross_validate else [run]
    p_dodge = _out_of_fold(runs, holdout) if cross_validate else policy.dodge_probs(holdout.steps)
    evaluators = [
        TwinEvaluator(one.twin, float(holdout.logged.dodge_prob.mean()), seed + index)
        for index, one in enumerate(runs)
    ]
    note("Judging the policy and the baselines.")
    plays = [evaluator.play(one.policy) for evaluator, one in zip(evaluators, runs, strict=True)]
    pooled = Trajectory(*map(np.concatenate, zip(*plays, strict=True)))
    own = runs.index(run) if run in runs else 0
    verdict = Verdict(
        real=estimate_rates(holdout.logged, p_dodge, seed),
        twin=observed_rates(pooled.damage_taken > 0, pooled.dodge, seed),
        twin_estimate=evaluators[own].estimate(runs[own].policy),
        world=_imagined_score(run, holdout, seed, workspace) if world_model else None,
        baselines={
            name: Scores(real=holdout.score(script, seed), twin=evaluators[own].score(script))
            for name, script in baselines(holdout.profile, provenance.step_hz).items()
        },
        dataset=revision.reference,
        simulated=holdout.selection.simulated,
        folds=len(runs),
        gaps=holdout.gaps,
        unknown_moves=holdout.unknown_moves(run.twin.moves["boss_anim_id"]),
    )
    if run.holds_its_policy:
        timing = timing_section(run, plays[own], holdout.labelled)
        write_report(run, [verdict_section(verdict), timing])
        method = "cross-validated" if cross_validate else "unseen"
        label = f"{revision.name}-{revision.id[:12]}-{method}"
        keep_verdict(run.folder / files.REPORT, label, verdict.model_dump() | {"seed": seed})
    return verdict


def _imagined_score(
    run: BossRun, holdout: Holdout, seed: int, workspace: Workspace
) -> DodgeRates | None:
    def fitted_revision() -> Revision:
        reference, judged_on = run.provenance.reference, holdout.selection.revision
        return judged_on if judged_on.reference == reference else open_dataset(reference, workspace)

    try:
        model = world_model_of(run, fitted_revision)
    except RanniError as error:
        note(f"The policy was not evaluated in a world model: {error}")
        return None
    start = jax.tree.map(lambda column: column[0], recorded_observations(holdout.steps.head(1)))
    imagined = imagine(model, run.policy, start, IMAGINED_EPISODES, seed)
    return observed_rates(imagined.damage_taken > 0, imagined.dodge, seed)


def _fold_runs(run: BossRun, revision: Revision) -> list[BossRun]:
    def trained(fold: int) -> BossRun:
        note(f"Fold {fold + 1} of {FOLDS}.")
        config = run.config.changed({"test_fold": fold})
        return BossRun.open(train(revision, run.folder / files.FOLDS / str(fold), config))

    return [run if fold == run.config.test_fold else trained(fold) for fold in range(FOLDS)]


def _out_of_fold(runs: list[BossRun], holdout: Holdout) -> np.ndarray:
    folds = {id: fold_of(id) for id in holdout.selection.ids}
    row_folds = holdout.steps.select(pl.col("episode_id").replace_strict(folds)).to_series()
    p_dodge = np.empty(len(row_folds))
    for fold in row_folds.unique():
        rows = row_folds == fold
        p_dodge[rows.to_numpy()] = runs[fold].policy.dodge_probs(holdout.steps.filter(rows))
    return p_dodge
