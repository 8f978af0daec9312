"""How closely a twin matches recordings that it was not fitted to."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from ranni_datasets.revision import Revision
from ranni_datasets.splits import FOLDS
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import tracked
from ranni_datasets.util.files import Document
from ranni_features.gaps import any_within
from ranni_models.evaluation.holdout import Holdout, open_holdout
from ranni_models.evaluation.in_twin import TwinEvaluator
from ranni_models.evaluation.intervals import rate_ratio_interval, resampled_totals
from ranni_models.evaluation.metrics import Caveats
from ranni_models.policies.dodge_scripts import expert_timing, scripted
from ranni_models.policies.policy import Policy
from ranni_models.runtime import prepare_jax
from ranni_models.twin.fitting.train import train_twin
from ranni_models.twin.tables import Twin

PRESS_LAGS = range(10)
EXPERT_LEADS_STEPS = (0, 3, 4, 5)
LAG_TOLERANCE, MOVE_TOLERANCE = 0.1, 0.06


class _Tolerance(NamedTuple):
    share: float
    or_interval: bool  # whether lying inside the recorded interval also meets the target


RANDOM_PLAY, SCRIPTED_PLAY = _Tolerance(0.1, False), _Tolerance(0.25, True)


class Comparison(Document):
    name: str
    twin: float | None  # estimated the same way as for the recordings
    twin_own_play: float | None = None
    real: float | None
    real_interval: tuple[float, float] | None = None
    target: str
    met: Literal["yes", "no", "too few episodes to tell"]


class Fidelity(Caveats):
    dataset: str
    episodes: int
    folds: int
    simulated: bool
    random_play: Comparison
    press_lags: tuple[Comparison, ...]
    move_frequencies: Comparison
    policies: tuple[Comparison, ...]

    @property
    def comparisons(self) -> list[Comparison]:
        return [self.random_play, *self.press_lags, self.move_frequencies, *self.policies]


def evaluate_twin(
    twin: Twin | Path | str,
    dataset: str | Revision | None = None,
    *,
    cross_validate: bool = False,
    seed: int = 0,
    workspace: Workspace = None,
) -> Fidelity:
    """Compare the twin with unseen episodes, under random play and under scripted policies.

    `cross_validate` fits a twin without each fold, and compares them with all episodes.
    """
    prepare_jax()
    twin = twin if isinstance(twin, Twin) else Twin.load(twin)
    holdout = open_holdout(
        twin.card.provenance, dataset, keep_fitted=cross_validate, workspace=workspace
    )
    revision = holdout.selection.revision
    folds = tracked(range(FOLDS), "Fitting a twin for each fold")
    twins = [train_twin(revision, test_fold=fold) for fold in folds] if cross_validate else [twin]
    dodge_prob = float(holdout.logged.dodge_prob.mean())
    sims = [TwinEvaluator(one, dodge_prob, seed + place) for place, one in enumerate(twins)]
    played = pl.concat(x.random_play for x in sims)
    scripts = {"never dodge": scripted()} | {
        f"expert's timing, {lead} steps early": expert_timing(holdout.profile, twin.step_hz, lead)
        for lead in (EXPERT_LEADS_STEPS if holdout.profile.expert_roll_s else ())
    }
    return Fidelity(
        dataset=revision.reference,
        episodes=len(holdout.selection.episodes),
        folds=len(twins),
        gaps=holdout.gaps,
        unknown_moves=holdout.unknown_moves(twin.moves["boss_anim_id"]),
        simulated=holdout.selection.simulated,
        random_play=_compare_hits("random play", scripted(dodge_prob), sims, holdout, RANDOM_PLAY),
        press_lags=tuple(_compare_lag(lag, played, holdout.labelled, seed) for lag in PRESS_LAGS),
        move_frequencies=_compare_moves(played, holdout.labelled),
        policies=tuple(
            _compare_hits(*script, sims, holdout, SCRIPTED_PLAY) for script in scripts.items()
        ),
    )


def _compare_hits(
    name: str, policy: Policy, sims: list[TwinEvaluator], holdout: Holdout, tolerance: _Tolerance
) -> Comparison:
    real = holdout.score(policy, sims[0].seed)
    rates = [(x.estimate(policy).hits_per_1000, x.score(policy).hits_per_1000) for x in sims]
    in_twin, own_play = np.array(rates, float).mean(axis=0)
    in_data, (low, high) = real.hits_per_1000, real.hits_interval or (np.nan, np.nan)
    close = in_data is not None and abs(in_twin - in_data) <= tolerance.share * in_data
    inside = low <= in_twin <= high
    unbounded = real.hits_interval is None
    return Comparison(
        name=f"hits per 1,000: {name}",
        twin=in_twin,
        twin_own_play=own_play,
        real=in_data,
        real_interval=real.hits_interval,
        target=f"within {tolerance.share:.0%}" + " or the interval" * tolerance.or_interval,
        met=_judge(close or (inside and tolerance.or_interval), inside or unbounded),
    )


def _compare_lag(lag: int, played: pl.DataFrame, recorded: pl.DataFrame, seed: int) -> Comparison:
    in_twin, in_data = _lag_ratio(_lag_counts(played, lag).sum(axis=0)), _lag_counts(recorded, lag)
    real, *resampled = _lag_ratio(resampled_totals(in_data, seed).T)
    interval = rate_ratio_interval(np.array(resampled), in_data.sum(axis=0), len(in_data))
    low, high = interval or (0, np.inf)
    return Comparison(
        name=f"hit ratio {lag} steps after a press",
        twin=float(in_twin),
        real=real if interval else None,
        real_interval=interval,
        target=f"within {LAG_TOLERANCE}",
        met=_judge(
            interval and abs(in_twin - real) <= LAG_TOLERANCE,
            low - LAG_TOLERANCE <= in_twin <= high + LAG_TOLERANCE,
        ),
    )


def _lag_counts(labelled: pl.DataFrame, lag: int) -> np.ndarray:
    """By episode: hits and rows `lag` steps after a press, then the same after no press."""
    step, hit = labelled["step"].to_numpy(), labelled["hit"].to_numpy()
    pressed = np.roll(labelled["dodge"].to_numpy(), lag)
    # No missed step may hide the press, its release, or the time of the hit.
    spoiled = any_within("missed", 0, 1)
    seen = labelled.select(~spoiled & ~spoiled.shift(lag, fill_value=False)).to_series().to_numpy()
    masks = np.stack([hit & pressed, pressed, hit & ~pressed, ~pressed]) & (step >= lag) & seen
    return np.add.reduceat(masks, np.flatnonzero(step == 0), axis=1, dtype=float).T


def _lag_ratio(counts: np.ndarray) -> np.ndarray:
    hits_after, presses, hits_otherwise, others = counts
    return (hits_after / presses.clip(1)) / (hits_otherwise.clip(1) / others.clip(1))


def _compare_moves(played: pl.DataFrame, recorded: pl.DataFrame) -> Comparison:
    seen_to_begin = (pl.col("move_step") == 0) & ~pl.col("untimed")
    in_twin, in_data = (
        labelled.filter(seen_to_begin)["boss_anim_id"].value_counts(normalize=True)
        for labelled in (played, recorded)
    )
    both = in_twin.join(in_data, on="boss_anim_id", how="full").fill_null(0)
    distance = float((both["proportion"] - both["proportion_right"]).abs().sum()) / 2
    # The distance that sampling alone would put between a perfect twin and this many moves.
    moves = len(recorded.filter(seen_to_begin))
    sampling = float(np.sqrt(in_twin["proportion"].to_numpy() / (2 * np.pi * moves)).sum())
    return Comparison(
        name="move frequencies: total variation",
        twin=distance,
        real=None,
        target=f"at most {MOVE_TOLERANCE}",
        met=_judge(distance <= MOVE_TOLERANCE, distance - sampling <= MOVE_TOLERANCE),
    )


def _judge(met: object, within_noise: object) -> Literal["yes", "no", "too few episodes to tell"]:
    return "yes" if met else "too few episodes to tell" if within_noise else "no"
