"""The recordings that a model is judged on."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.profile import Profile, load_profile
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import Selection, usable_episodes
from ranni_datasets.store import Workspace
from ranni_features.runs import FIGHT_COLUMNS, label_fight
from ranni_models.estimate import Logged, Score, estimate_score, label_strata, logged_rows
from ranni_models.provenance import Provenance
from ranni_models.reading import Policy, replay_policy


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
    steps = usable.steps([*FIGHT_COLUMNS, "dodge_prob"])
    randomised = (
        pl.col("dodge_prob").is_between(0, 1, closed="none") & pl.col("dodge").is_not_null()
    )
    whole = randomised.fill_null(False).all() & pl.col("boss_anim_id").is_not_null().any()
    steps = steps.filter(whole.over("episode_id"))
    if steps.is_empty():
        raise NoHoldoutError(
            f"{revision} has no episode against {provenance.boss} with a known press probability, "
            "which the estimate needs. Judge on recordings of random play."
        )
    usable = usable.where(pl.col("episode_id").is_in(steps["episode_id"].unique().implode()))
    usable.require_step_hz(provenance.step_hz)
    unseen = usable if keep_fitted else usable.without(provenance.fitted_episodes)
    if unseen.episodes.is_empty():
        raise NoHoldoutError(
            f"Every usable episode of {revision} was used in training, so none is left to judge "
            "on. Name other recordings with --dataset, or train with another test fold."
        )
    profile = load_profile(provenance.boss, revision.store.workspace)
    # Strata come from every episode: drawn from a few, they would be fitted to those hits.
    fight = label_strata(label_fight(steps, profile.hero))
    kept = pl.col("episode_id").is_in(unseen.ids)
    return Holdout(unseen, profile, steps.filter(kept), fight.filter(kept))
