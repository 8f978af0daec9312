"""The held-out recordings that a model is evaluated on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Profile, load_profile
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import IS_RANDOM, Selection, usable_episodes
from ranni_datasets.storage.store import Workspace
from ranni_features.gaps import Gaps, bridge_gaps
from ranni_features.runs import FIGHT_COLUMNS, label_fight
from ranni_models.artifacts.provenance import Provenance
from ranni_models.evaluation.off_policy import (
    DodgeRates,
    LoggedData,
    estimate_rates,
    label_strata,
    logged_rows,
)
from ranni_models.evaluation.unknown_moves import UnknownMoves, unknown_moves
from ranni_models.policies.policy import Policy

MAX_EVAL_STEPS = 2_000_000  # 60 hours of play
MIN_HITS_BETWEEN_GAPS = 20


class NoHoldoutError(RanniError):
    """There are no recordings that this model can be evaluated on."""


@dataclass(frozen=True)
class Holdout:
    selection: Selection
    profile: Profile
    steps: pl.DataFrame  # the policy's inputs
    labelled: pl.DataFrame  # the same rows, labelled, with their `stratum`
    recorded_steps: int  # including the episodes that were left out for lacking a column

    @cached_property
    def logged(self) -> LoggedData:
        return logged_rows(self.labelled, self.selection.step_hz)

    @property
    def gaps(self) -> Gaps | None:
        return self.gaps_for(self.logged.scored.sum())

    def gaps_for(self, used_steps: int) -> Gaps | None:
        return Gaps.of(self.recorded_steps, (~self.labelled["missed"]).sum(), used_steps)

    def unknown_moves(self, known_ids: Any) -> UnknownMoves | None:
        read = self.labelled.filter(~pl.col("missed"))
        return unknown_moves(known_ids, read["boss_anim_id"], read["hit"], self.profile)

    def score(self, policy: Policy, seed: int = 0) -> DodgeRates:
        return estimate_rates(self.logged, policy.dodge_probs(self.steps), seed)


def open_holdout(
    provenance: Provenance,
    dataset: str | Revision | None,
    *,
    keep_fitted: bool = False,
    workspace: Workspace = None,
) -> Holdout:
    """The randomised episodes that a model never saw, by default from the revision it came from.

    `keep_fitted` is for cross-validation, where each fold has a model that did not see it.
    """
    revision = open_dataset(dataset or provenance.reference, workspace)
    usable = usable_episodes(revision).where(pl.col("boss") == provenance.boss)
    usable = _randomised(usable)
    if usable.episodes.is_empty():
        raise NoHoldoutError(
            f"{revision} has no episode against {provenance.boss} with a known press probability, "
            "which the off-policy estimate needs. Use recordings of random play."
        )
    usable.require_step_hz(provenance.step_hz)
    unseen = usable if keep_fitted else provenance.unseen(usable, workspace)
    if unseen.episodes.is_empty():
        raise NoHoldoutError(
            f"Every usable episode of {revision} was used in training, so none is left to test "
            "on. Name other recordings with --dataset, or train with another test fold."
        )
    profile = load_profile(provenance.boss, revision.store.workspace)
    unseen = unseen.sample(MAX_EVAL_STEPS)
    # Strata use the training episodes too. From a few episodes, they would overfit those hits.
    context = usable.only({*unseen.ids, *usable.sample(MAX_EVAL_STEPS).ids})
    steps = context.steps([*FIGHT_COLUMNS, "dodge_prob"])
    labelled = label_strata(label_fight(steps, profile.hero))
    recorded_steps = int(unseen.episodes["steps"].sum())
    unseen = unseen.only(labelled["episode_id"].unique().to_list())
    kept = pl.col("episode_id").is_in(unseen.ids)
    holdout = Holdout(
        unseen, profile, bridge_gaps(steps.filter(kept)), labelled.filter(kept), recorded_steps
    )
    _require_enough(holdout)
    return holdout


def _require_enough(holdout: Holdout) -> None:
    """Refuse recordings where gaps leave under half the rows, and too few hits."""
    if (gaps := holdout.gaps) is None:
        return
    hits = int((holdout.logged.hit & holdout.logged.scored).sum())
    if hits < MIN_HITS_BETWEEN_GAPS and gaps.used_steps < gaps.steps / 2:
        raise NoHoldoutError(
            f"{holdout.selection.revision} cannot judge this model. {gaps.warning} Those hold "
            f"{hits} hits, and it takes {MIN_HITS_BETWEEN_GAPS}. Record again with both animations "
            "and the distance, on a less busy machine or at a lower game speed."
        )


def _randomised(selection: Selection) -> Selection:
    """The episodes whose every press has a known probability, apart from missed steps."""
    drawn = IS_RANDOM & pl.col("dodge").is_not_null()
    whole = (drawn | pl.col("missed") | pl.col("boss_anim_id").is_null()).all() & drawn.any()
    return selection.only(
        [
            id
            for steps in selection.step_batches(["dodge_prob", "dodge", "boss_anim_id"])
            for id in steps.group_by("episode_id").agg(whole=whole).filter("whole")["episode_id"]
        ]
    )
