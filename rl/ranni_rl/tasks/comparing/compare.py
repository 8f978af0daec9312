"""Scoring several runs on the same episodes."""

from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ranni_datasets.errors import DamagedDataError, RanniError
from ranni_datasets.game.profile import USUAL_EPISODE_STEPS
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.storage.manifest import SHORT_ID_LENGTH
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import tracked
from ranni_models.artifacts.provenance import Provenance
from ranni_models.evaluation.hit_terms import HitTerms
from ranni_models.evaluation.holdout import Holdout, NoHoldoutError, open_holdout
from ranni_models.evaluation.judge import Judge
from ranni_models.evaluation.metrics import describe_unseen
from ranni_models.evaluation.own_play import MIN_OWN_PLAY_S, OwnPlay, episode_counts, find_own_play
from ranni_rl.runs.campaign_record import best_run
from ranni_rl.runs.files import CARD, FOLDS
from ranni_rl.runs.run import RunLike
from ranni_rl.tasks.boss.run import BossRun
from ranni_rl.tasks.boss.task import JUDGED_EPISODES
from ranni_rl.tasks.boss.twin_scores import play_totals
from ranni_rl.tasks.comparing.comparison import Compared, Comparison, Score
from ranni_rl.tasks.fight import MAX_FIGHT_S


class _Recordings(NamedTuple):
    revision: Revision
    holdout: Holdout | None  # random play
    own_plays: list[OwnPlay | None]  # of each run, where it is counted and not estimated


class _Judged(NamedTuple):
    twin: HitTerms
    wins: HitTerms | None = None
    real: HitTerms | None = None
    method: Any = "twin"
    reliable: bool = True


def compare(
    runs: Sequence[RunLike],
    dataset: str | Revision | None = None,
    *,
    seed: int = 0,
    workspace: Workspace = None,
) -> Comparison:
    """Each run's hits, and their paired difference from the first run's.

    Dodging is judged on the episodes that none of the runs saw, by default in the first one's
    revision. Any other task is judged in the first one's twin. A folder of runs gives them all.
    """
    opened = [BossRun.open(run) for given in runs for run in _runs_in(given)]
    _require_comparable(opened)
    recordings, warnings = _open_recordings(opened, dataset, workspace)
    if opened[0].config.task == "dodge":
        judged = _judge_dodging(opened, recordings, seed)
    else:
        judged = [_judge_fights(opened[0], run, seed) for run in tracked(opened, "Judging")]
    return Comparison(
        runs=tuple(_rows(opened, judged)),
        warnings=(*warnings, *_caveats(opened, judged)),
        **_basis(opened[0], recordings, judged),
    )


def _runs_in(given: RunLike) -> Iterable[RunLike]:
    if not isinstance(given, Path | str) or (best_run(Path(given)) / CARD).exists():
        return [given]
    cards = (x for depth in ("*", "*/*") for x in Path(given).glob(f"{depth}/{CARD}"))
    return sorted(x.parent for x in cards if x.parent.parent.name != FOLDS) or [given]


def _require_comparable(runs: list[BossRun]) -> None:
    if len(runs) < 2:
        raise RanniError("Name two or more runs to compare. `rl eval` judges one.")
    first = runs[0]
    for run in runs:
        if run.config.task != first.config.task:
            raise RanniError(
                f"{first.folder} plays the {first.config.task} task, and {run.folder} the "
                f"{run.config.task} task. Compare runs of one task."
            )
        if not first.provenance.suits(run.provenance.boss, run.provenance.step_hz):
            raise RanniError(
                f"{first.folder} and {run.folder} differ in their boss or step rate, so the same "
                "episodes cannot judge both."
            )


def _open_recordings(
    runs: list[BossRun], dataset: str | Revision | None, workspace: Workspace
) -> tuple[_Recordings | None, list[str]]:
    """None, with the reason, if no dataset was named and the first run's own cannot serve."""
    if (task := runs[0].config.task) != "dodge":
        if dataset is not None:
            raise RanniError(f"Recordings cannot judge the {task} task. Leave out --dataset.")
        return None, []
    seen = reduce(Provenance.including, (run.provenance for run in runs))
    try:
        return _unseen(
            runs, seen, open_dataset(dataset or seen.reference, workspace), workspace
        ), []
    except RanniError as error:
        if dataset is not None or isinstance(error, DamagedDataError):
            raise
        return None, [f"No recordings judged them. {error}"]


def _unseen(
    runs: list[BossRun], seen: Provenance, revision: Revision, workspace: Workspace
) -> _Recordings:
    own = [find_own_play(seen, revision, run.live_policies, workspace) for run in runs]
    try:
        holdout = open_holdout(seen, revision, workspace=workspace)
    except NoHoldoutError:
        if not all(own):
            raise
        return _Recordings(revision, None, own)
    least = MIN_OWN_PLAY_S * seen.step_hz
    enough = [x if x and x.counts["steps"].sum() >= least else None for x in own]
    return _Recordings(revision, None if all(enough) else holdout, enough)


def _judge_dodging(runs: list[BossRun], recordings: _Recordings | None, seed: int) -> list[_Judged]:
    """An estimate starts from the run's own twin, as in `rl eval`."""
    holdout = recordings and recordings.holdout
    common, judged = Judge([runs[0].twin], holdout, seed), []
    for index, run in enumerate(tracked(runs, "Judging")):
        policies = [run.policy_without_frames]
        plays = common.play(policies)
        twin = HitTerms.counted(episode_counts(plays[0]))
        if recordings is None:
            judged.append(_Judged(twin))
        elif own := recordings.own_plays[index]:
            judged.append(_Judged(twin, None, HitTerms.counted(own.counts), "own_play"))
        else:
            if run.twin.equals(runs[0].twin):
                found = common.estimate(policies, plays)
            else:
                found = Judge([run.twin], holdout, seed).estimate(policies)
            judged.append(_Judged(twin, None, found.terms, "doubly_robust", found.real.reliable))
    return judged


def _judge_fights(first: BossRun, run: BossRun, seed: int) -> _Judged:
    steps = USUAL_EPISODE_STEPS if first.REFILLS_HP else round(MAX_FIGHT_S * first.twin.step_hz)
    totals = play_totals(first, run.policy_without_frames, JUDGED_EPISODES, steps, seed)
    counts = pl.DataFrame({"hits": totals.hits, "steps": totals.steps}).with_row_index("episode_id")
    if first.REFILLS_HP:
        return _Judged(HitTerms.counted(counts))
    won = np.asarray((totals.end.boss_hp <= 0) & (totals.end.hero_hp > 0), int)
    # With 1,000 steps to a fight, a rate per 1,000 steps is a share of the fights.
    wins = counts.with_columns(hits=won, steps=1000)
    return _Judged(HitTerms.counted(counts), HitTerms.counted(wins))


def _rows(runs: list[BossRun], judged: list[_Judged]) -> Iterable[Compared]:
    configs = [_settings(run) for run in runs]
    keys = dict.fromkeys(key for config in configs for key in config)
    keys = [key for key in keys if any(x.get(key) != configs[0].get(key) for x in configs)]
    twin, hits = (
        Score.of_each([x.twin for x in judged]),
        Score.of_each([x.real or x.twin for x in judged]),
    )
    wins = Score.of_each([x.wins for x in judged if x.wins]) if judged[0].wins else None
    for index, (run, own, score) in enumerate(zip(runs, judged, hits, strict=True)):
        yield Compared(
            run=run.folder,
            config={key: configs[index].get(key) for key in keys},
            method=own.method,
            hits_per_1000=score.value,
            hits_interval=score.interval,
            difference=score.difference,
            difference_interval=score.difference_interval,
            difference_is_real=score.clear and own.reliable and judged[0].reliable,
            twin=twin[index],
            twin_win_rate=_as_share(wins[index]) if wins else None,
        )


def _as_share(score: Score) -> Score:
    interval = score.interval and (score.interval[0], min(score.interval[1], 1))
    return score.model_copy(update={"interval": interval})


def _settings(run: BossRun) -> dict[str, Any]:
    provenance = run.provenance
    policy = "a clone" if run.clone else "a function" if run.function else "PPO"
    return {
        "dataset": f"{provenance.dataset}@{provenance.revision[:SHORT_ID_LENGTH]}",
        "policy": policy,
        **run.config.model_dump(mode="json"),
        **{f"code of {name}": digest for name, digest in run.card.own_code.items()},
    }


def _basis(first: BossRun, recordings: _Recordings | None, judged: list[_Judged]) -> dict[str, Any]:
    if recordings is None:
        episodes, simulated = len(judged[0].twin.episodes), first.provenance.simulated
        basis = f"In the twin of {first.folder}, NOT the game: {episodes:,} episodes each."
        return {"basis": basis, "dataset": None, "episodes": episodes, "simulated": simulated}
    selections = [x.selection for x in (recordings.holdout, *recordings.own_plays) if x]
    episodes = len({id for selection in selections for id in selection.ids})
    simulated = any(selection.simulated for selection in selections)
    basis = f"On {describe_unseen(episodes, simulated)} of {recordings.revision}."
    dataset = recordings.revision.reference
    return {"basis": basis, "dataset": dataset, "episodes": episodes, "simulated": simulated}


def _caveats(runs: list[BossRun], judged: list[_Judged]) -> Iterable[str]:
    for run, own in zip(runs, judged, strict=True):
        if not own.reliable:
            yield f"The recordings say too little about {run.folder}. `rl eval` says why."
    if len({own.method for own in judged}) > 1:
        counted = (
            str(run.folder) for run, x in zip(runs, judged, strict=True) if x.method == "own_play"
        )
        yield f"Counted in their own play, while the others are estimated: {', '.join(counted)}."
    if not all(run.twin.equals(runs[0].twin) for run in runs):
        yield f"Their twins differ, so scores in the twin may favour {runs[0].folder}, whose it is."
    if len(runs) > 2:
        yield "Of differences between equal runs, up to 1 in 20 looks real by chance."
