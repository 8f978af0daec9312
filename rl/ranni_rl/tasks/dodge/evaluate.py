"""Judging a run on recordings that neither its twin nor its policy saw."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import jax
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Profile, load_profile
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.splits import FOLDS
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note
from ranni_models.evaluation.diagnosis import AttackHits, hits_by_attack, hits_with_causes
from ranni_models.evaluation.hit_terms import HitTerms
from ranni_models.evaluation.holdout import NoHoldoutError, open_holdout
from ranni_models.evaluation.judge import (
    BASELINE_EPISODES,
    TWIN_EPISODES,
    Estimate,
    Judge,
    rates_of,
)
from ranni_models.evaluation.off_policy import DodgeRates, observed_rates
from ranni_models.evaluation.own_play import MIN_OWN_PLAY_S, OwnPlay, episode_counts, find_own_play
from ranni_models.evaluation.thin_moves import moves_to_record, own_play_advice, thin_moves
from ranni_models.evaluation.twin_rows import recorded_rows
from ranni_models.observations.actions import DODGE_ACTIONS
from ranni_models.observations.raw import recorded_observations
from ranni_models.policies.dodge_scripts import baselines
from ranni_models.runtime import CPU_DEVICES
from ranni_models.twin.tables import Twin
from ranni_rl.runs import files
from ranni_rl.runs.report import write_report
from ranni_rl.runs.run import RunLike
from ranni_rl.runs.train import train
from ranni_rl.runs.verdicts import keep_verdict
from ranni_rl.tasks.boss.run import BossRun
from ranni_rl.tasks.dodge.report import verdict_sections
from ranni_rl.tasks.dodge.verdict import UNKNOWN_RATES, Scores, Verdict

IMAGINED_EPISODES = 64


def evaluate(
    run: RunLike,
    dataset: str | Revision | None = None,
    *,
    cross_validate: bool = False,
    world_model: bool = False,
    seed: int = 0,
    workspace: Workspace = None,
) -> Verdict:
    """Judge the run beside the baselines, keep that verdict, and update its report.

    Its hits are counted where the dataset holds its own play, and else estimated from random play.
    `cross_validate` trains the same config for each other fold, so that every episode counts.
    `world_model` also lets the policy play in a world model, which is fitted once for each run.
    """
    run = BossRun.open(run)
    if run.actions != DODGE_ACTIONS:
        raise RanniError(f"Recordings can judge only the dodge task. Call assess for {run.folder}.")
    provenance, policies = run.provenance, run.live_policies
    revision = open_dataset(dataset or provenance.reference, workspace)
    if cross_validate:
        _require_repeatable(run, revision)
    own = None if cross_validate else find_own_play(provenance, revision, policies, workspace)
    try:
        holdout = open_holdout(provenance, revision, keep_fitted=cross_validate)
    except NoHoldoutError:
        if own is None:
            raise
        holdout = None
    runs = _fold_runs(run, revision) if cross_validate else [run]
    note("Judging the policy and the baselines.")
    judge = Judge([one.twin for one in runs], holdout, seed)
    profile = load_profile(provenance.boss, revision.store.workspace)
    verdict, plays = _verdict(run, runs, judge, own, profile)
    recorded = holdout or own
    assert recorded
    if world_model and run.learned_in_its_twin:
        imagined = _imagined_score(run, recorded.labelled, revision, seed, workspace)
        verdict = verdict.model_copy(update={"world": imagined})
    if run.holds_its_policy:
        play = plays[runs.index(run) if run in runs else 0]
        write_report(run, verdict_sections(verdict, play, provenance.step_hz))
        method = "cross-validated" if cross_validate else "unseen"
        label = f"{revision.name}-{revision.id[:12]}-{method}"
        keep_verdict(run.folder / files.REPORT, label, verdict.model_dump() | {"seed": seed})
    return verdict


def _require_repeatable(run: BossRun, revision: Revision) -> None:
    if not run.learned_in_its_twin:
        raise RanniError(
            "Only a run that learned from scratch, in its own twin, can be cross-validated."
        )
    if revision.id != run.provenance.revision:
        raise RanniError(
            f"Cross-validation judges a run on its own revision, not on {revision}. "
            "Leave out --dataset or --cross-validate."
        )
    if run.config.world_model or run.config.rudder_model:
        raise RanniError(
            "A named shaper model has seen the other folds. To cross-validate, train without "
            "naming it, so that each fold builds its own."
        )


def _verdict(
    run: BossRun, runs: list[BossRun], judge: Judge, own: OwnPlay | None, profile: Profile
) -> tuple[Verdict, list[pl.DataFrame]]:
    """With each fold's play in its twin."""
    step_hz, holdout, seed = run.provenance.step_hz, judge.holdout, judge.seed
    policies = [one.policy for one in runs]
    scripts = {name: [x] * len(runs) for name, x in baselines(profile, step_hz).items()}
    with ThreadPoolExecutor(CPU_DEVICES) as pool:
        judged = pool.submit(judge.trial, policies, TWIN_EPISODES)
        script_trials = pool.map(judge.trial, scripts.values(), repeat(BASELINE_EPISODES))
    plays, estimate = judged.result()
    counted = own and rates_of(own.counts, seed)
    enough = own and own.counts["steps"].sum() >= MIN_OWN_PLAY_S * step_hz
    if own and counted and (enough or not estimate):
        basis, real, terms = own, counted, HitTerms.counted(own.counts)
    else:
        assert holdout
        assert estimate
        basis, real, terms = holdout, estimate.real, estimate.terms
    others = {
        name: _baseline(judge, *trial, terms)
        for name, trial in zip(scripts, script_trials, strict=True)
    }
    unknown = basis.unknown_moves(run.known_anim_ids)
    thin = thin_moves(run.twin, plays[runs.index(run) if run in runs else 0], profile)
    advice = moves_to_record(thin, unknown, run.provenance.dataset)
    if basis is holdout:
        advice += own_play_advice(real, step_hz, run.folder if run.holds_its_policy else None)
    own_rows = own and recorded_rows(run.twin, judge.params[0], own.labelled)
    verdict = Verdict(
        real=real,
        method="own_play" if basis is own else "doubly_robust",
        estimate=estimate and estimate.real,
        own_play=counted,
        model_free=estimate and estimate.model_free,
        twin=judge.twin_rates(plays),
        world=None,
        baselines=others,
        by_attack=_by_attack(judge.twins, plays, profile, seed),
        own_play_by_attack=None
        if own_rows is None
        else _by_attack([run.twin], [own_rows], profile, seed),
        thin_moves=thin,
        record_next=tuple(advice),
        dataset=basis.selection.revision.reference,
        simulated=basis.selection.simulated,
        folds=len(runs),
        gaps=basis.gaps,
        unknown_moves=unknown,
    )
    return verdict, plays


def _baseline(
    judge: Judge, plays: list[pl.DataFrame], found: Estimate | None, judged: HitTerms
) -> Scores:
    if found is None:
        return Scores(real=UNKNOWN_RATES, twin=judge.twin_rates(plays))
    return Scores(
        real=found.real,
        twin=judge.twin_rates(plays),
        model_free=found.model_free,
        difference=judged.less(found.terms),
    )


def _by_attack(
    twins: Sequence[Twin], plays: list[pl.DataFrame], profile: Profile, seed: int
) -> tuple[AttackHits, ...]:
    hits = pl.concat(map(hits_with_causes, twins, plays, strict=True))
    return hits_by_attack(hits, pl.concat(map(episode_counts, plays)), profile, seed)


def _imagined_score(
    run: BossRun, recorded: pl.DataFrame, judged_on: Revision, seed: int, workspace: Workspace
) -> DodgeRates | None:
    from ranni_models.world.imagination import imagine
    from ranni_rl.tasks.boss.shaper_models import world_model_of

    def fitted_revision() -> Revision:
        reference = run.provenance.reference
        return judged_on if judged_on.reference == reference else open_dataset(reference, workspace)

    try:
        model = world_model_of(run, fitted_revision)
    except RanniError as error:
        note(f"The policy was not evaluated in a world model: {error}")
        return None
    start = jax.tree.map(lambda column: column[0], recorded_observations(recorded.head(1)))
    imagined = imagine(model, run.policy, start, IMAGINED_EPISODES, seed)
    return observed_rates(imagined.damage_taken > 0, imagined.dodge, seed)


def _fold_runs(run: BossRun, revision: Revision) -> list[BossRun]:
    def trained(fold: int) -> BossRun:
        note(f"Fold {fold + 1} of {FOLDS}.")
        config = run.config.changed({"test_fold": fold})
        return BossRun.open(train(revision, run.folder / files.FOLDS / str(fold), config))

    return [run if fold == run.config.test_fold else trained(fold) for fold in range(FOLDS)]
