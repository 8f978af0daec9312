"""The recordings that a model is judged on."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.profile import Profile, load_profile
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import IS_RANDOM, Selection, usable_episodes
from ranni_datasets.store import Workspace
from ranni_features.runs import FIGHT_COLUMNS, label_fight
from ranni_models.estimate import Logged, Score, estimate_score, label_strata, logged_rows
from ranni_models.provenance import Provenance
from ranni_models.reading import Policy, replay_policy

MAX_JUDGED_STEPS = 2_000_000  # 60 hours of play


class NoHoldoutError(RanniError):
    """No recording can judge this model."""


@dataclass(frozen=True)
class Holdout:
    selection: Selection
    profile: Profile
    steps: pl.DataFrame  # as recorded, which is what a policy is fed
    fight: pl.DataFrame  # the same rows, labelled, with their `stratum`

    @cached_property
    def logged(self) -> Logged:
        return logged_rows(self.fight, self.selection.step_hz)

    def score(self, policy: Policy, seed: int = 0) -> Score:
        return estimate_score(self.logged, replay_policy(policy, self.steps), seed)


def open_holdout(
    provenance: Provenance,
    dataset: str | Revision | None,
    *,
    keep_fitted: bool = False,
    workspace: Workspace = None,
) -> Holdout:
    """The randomised episodes that a model never saw, by default from the revision it came from.

    `keep_fitted` is for cross-validation, where another model answers for each of those.
    """
    revision = open_dataset(dataset or provenance.reference, workspace)
    usable = usable_episodes(revision).where(pl.col("boss") == provenance.boss)
    usable = _randomised(usable)
    if usable.episodes.is_empty():
        raise NoHoldoutError(
            f"{revision} has no episode against {provenance.boss} with a known press probability, "
            "which the estimate needs. Judge on recordings of random play."
        )
    usable.require_step_hz(provenance.step_hz)
    unseen = usable if keep_fitted else usable.without(provenance.fitted_episodes)
    if unseen.episodes.is_empty():
        raise NoHoldoutError(
            f"Every usable episode of {revision} was used in training, so none is left to judge "
            "on. Name other recordings with --dataset, or train with another test fold."
        )
    profile = load_profile(provenance.boss, revision.store.workspace)
    unseen = unseen.sample(MAX_JUDGED_STEPS)
    # Strata come from the fitted episodes too: drawn from a few, they would follow those hits.
    context = usable.only({*unseen.ids, *usable.sample(MAX_JUDGED_STEPS).ids})
    steps = context.steps([*FIGHT_COLUMNS, "dodge_prob"])
    fight = label_strata(label_fight(steps, profile.hero))
    kept = pl.col("episode_id").is_in(unseen.ids)
    return Holdout(unseen, profile, steps.filter(kept), fight.filter(kept))


def _randomised(selection: Selection) -> Selection:
    """The episodes in which every press was drawn with a known chance."""
    drawn = IS_RANDOM & pl.col("dodge").is_not_null()
    whole = drawn.all() & pl.col("boss_anim_id").is_not_null().any()
    return selection.only(
        [
            id
            for steps in selection.step_batches(["dodge_prob", "dodge", "boss_anim_id"])
            for id in steps.group_by("episode_id").agg(whole=whole).filter("whole")["episode_id"]
        ]
    )
