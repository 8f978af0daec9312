"""Judging a run on recordings that neither its twin nor its policy saw."""

import numpy as np
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.splits import FOLDS, fold_of
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note
from ranni_models.evaluation.holdout import Holdout, open_holdout
from ranni_models.evaluation.in_twin import TwinEvaluator
from ranni_models.evaluation.off_policy import Score, estimate_score, observed_score
from ranni_models.observations.raw import Reading, recorded_readings, replay_policy
from ranni_models.policies.dodge_scripts import baselines
from ranni_models.twin.sim.dodge import Trajectory
from ranni_models.world.imagination import imagine
from ranni_rl.runs.config import with_settings
from ranni_rl.runs.registry import Assessment, task_of
from ranni_rl.runs.report import Judged, verdict_sections, write_report
from ranni_rl.runs.run import REPORT, Run, RunLike
from ranni_rl.runs.train import train
from ranni_rl.runs.verdicts import keep_verdict
from ranni_rl.tasks.boss.shaper_models import world_model_of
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
    run = Run.open(run)
    if run.card.config.task != "dodge":
        raise RanniError(f"Recordings can judge only the dodge task. Call assess for {run.folder}.")
    provenance, policy = run.provenance, run.policy
    if cross_validate and not run.learned_in_its_twin:
        raise RanniError(
            "Only a run that learned from nothing, in its own twin, can be cross-validated."
        )
    revision = open_dataset(dataset or provenance.reference, workspace)
    world_model &= run.learned_in_its_twin
    if cross_validate and revision.id != provenance.revision:
        raise RanniError(
            f"Cross-validation judges a run on its own revision, not on {revision}. "
            "Leave out --dataset or --cross-validate."
        )
    if cross_validate and (run.card.config.world_model or run.card.config.rudder_model):
        raise RanniError(
            "A named shaper model has seen the other folds. To cross-validate, train without "
            "naming it, so that each fold builds its own."
        )
    holdout = open_holdout(provenance, revision, keep_fitted=cross_validate)
    runs = _fold_runs(run, revision) if cross_validate else [run]
    p_dodge = (
        _out_of_fold(runs, holdout) if cross_validate else replay_policy(policy, holdout.steps)
    )
    trials = [
        TwinEvaluator(one.twin, float(holdout.logged.dodge_prob.mean()), seed + place)
        for place, one in enumerate(runs)
    ]
    note("Judging the policy and the baselines.")
    plays = [trial.play(one.policy) for trial, one in zip(trials, runs, strict=True)]
    pooled = Trajectory(*map(np.concatenate, zip(*plays, strict=True)))
    own = runs.index(run) if run in runs else 0
    verdict = Verdict(
        real=estimate_score(holdout.logged, p_dodge, seed),
        twin=observed_score(pooled.damage_taken > 0, pooled.dodge, seed),
        twin_estimate=trials[own].estimate(runs[own].policy),
        world=_imagined_score(run, holdout, seed, workspace) if world_model else None,
        baselines={
            name: Scores(real=holdout.score(script, seed), twin=trials[own].score(script))
            for name, script in baselines(holdout.profile, provenance.step_hz).items()
        },
        dataset=revision.reference,
        simulated=holdout.selection.simulated,
        folds=len(runs),
        gaps=holdout.gaps,
        unknown_moves=holdout.unknown_moves(run.twin.moves["boss_anim_id"]),
    )
    write_report(run, verdict_sections(run, Judged(verdict, plays[own], holdout.fight)))
    label = (
        f"{revision.name}-{revision.id[:12]}-{'cross-validated' if cross_validate else 'unseen'}"
    )
    keep_verdict(
        run.folder / REPORT,
        label,
        verdict.model_dump() | {"warnings": verdict.warnings, "seed": seed},
    )
    return verdict


def assess(run: RunLike, *, seed: int = 0) -> Assessment:
    """Judge a run of any other task, in its simulator and beside scripts."""
    run = Run.open(run)
    found = task_of(run).assess(run, seed)
    keep_verdict(run.folder / REPORT, run.card.config.task, found.model_dump() | {"seed": seed})
    return found


def _imagined_score(run: Run, holdout: Holdout, seed: int, workspace: Workspace) -> Score | None:
    reference, judged_on = run.provenance.reference, holdout.selection.revision
    try:
        model = world_model_of(
            run,
            lambda: (
                judged_on
                if judged_on.reference == reference
                else open_dataset(reference, workspace)
            ),
        )
    except RanniError as error:
        note(f"There is no second opinion from a world model: {error}")
        return None
    start = Reading(*(column[0] for column in recorded_readings(holdout.steps.head(1))))
    trace = imagine(model, run.policy, start, IMAGINED_EPISODES, seed)
    return observed_score(trace.damage_taken > 0, trace.dodge, seed)


def _fold_runs(run: Run, revision: Revision) -> list[Run]:
    def trained(fold: int) -> Run:
        note(f"Fold {fold + 1} of {FOLDS}.")
        config = with_settings(run.card.config, {"test_fold": fold})
        return train(revision, run.folder / "folds" / str(fold), config)

    return [run if fold == run.card.config.test_fold else trained(fold) for fold in range(FOLDS)]


def _out_of_fold(runs: list[Run], holdout: Holdout) -> np.ndarray:
    folds = {id: fold_of(id) for id in holdout.selection.ids}
    row_folds = holdout.steps.select(pl.col("episode_id").replace_strict(folds)).to_series()
    p_dodge = np.empty(len(row_folds))
    for fold in row_folds.unique():
        rows = row_folds == fold
        p_dodge[rows.to_numpy()] = replay_policy(runs[fold].policy, holdout.steps.filter(rows))
    return p_dodge
