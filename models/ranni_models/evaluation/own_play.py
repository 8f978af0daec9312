"""Finding a policy's own play among recordings, where its hits need only be counted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from ranni_datasets.game.profile import Profile, load_profile
from ranni_datasets.revision import Revision
from ranni_datasets.selection import Selection, usable_episodes
from ranni_datasets.storage.store import Workspace
from ranni_features.gaps import Gaps, bridge_gaps
from ranni_features.runs import label_fight
from ranni_models.artifacts.provenance import Provenance
from ranni_models.evaluation.holdout import MAX_EVAL_STEPS
from ranni_models.evaluation.unknown_moves import UnknownMoves, unknown_moves
from ranni_models.observations.raw import RAW_COLUMNS
from ranni_models.policies.policy import Policy

# Of an episode's presses, which the policy may decide otherwise when it is replayed. A close call
# can go either way on another machine, and gaps are bridged a little differently.
MAX_DISAGREEMENT = 0.05
MIN_OWN_PLAY_S = 300  # With less, an estimate from random play is preferred, if there is one.


class OwnPlay(NamedTuple):
    selection: Selection
    profile: Profile
    labelled: pl.DataFrame

    @property
    def gaps(self) -> Gaps | None:
        read, used = (~self.labelled[x] for x in ("missed", "flagged"))
        return Gaps.of(int(self.selection.episodes["steps"].sum()), read.sum(), used.sum())

    def unknown_moves(self, known_ids: Any) -> UnknownMoves | None:
        read = self.labelled.filter(~pl.col("missed"))
        return unknown_moves(known_ids, read["boss_anim_id"], read["hit"], self.profile)

    @property
    def counts(self) -> pl.DataFrame:
        return episode_counts(self.labelled)


def episode_counts(rows: pl.DataFrame) -> pl.DataFrame:
    """Each episode's `hits`, `presses` and `steps`, on the rows that are not flagged."""
    return (
        rows.select("episode_id", "hit", "dodge", "flagged")
        .filter(~pl.col("flagged"))
        .group_by("episode_id", maintain_order=True)
        .agg(hits=pl.sum("hit"), presses=pl.sum("dodge"), steps=pl.len())
    )


def find_own_play(
    provenance: Provenance,
    revision: Revision,
    policies: Sequence[Policy],
    workspace: Workspace = None,
) -> OwnPlay | None:
    """The unseen episodes whose recorded press probabilities are those that a policy gives.

    That is judged by content, so it holds for a run that was renamed, copied or pulled, and not for
    another policy that was recorded under the same name.
    """
    # One constant probability is random play, which the off-policy estimate uses.
    candidates = usable_episodes(revision).where(
        (pl.col("boss") == provenance.boss)
        & (pl.col("dodge_prob").fill_null(0) == 0)
        & (pl.col("policy").fill_null("dodge") == "dodge")
    )
    candidates = provenance.unseen(candidates, workspace)
    if candidates.episodes.is_empty():
        return None
    own = candidates.only(
        [
            id
            for steps in candidates.step_batches([*RAW_COLUMNS, "dodge_prob"])
            for id in sorted({x for policy in policies for x in _played_by(policy, steps)})
        ]
    ).sample(MAX_EVAL_STEPS)
    if own.episodes.is_empty():
        return None
    own.require_step_hz(provenance.step_hz)
    profile = load_profile(provenance.boss, revision.store.workspace)
    labelled = label_fight(own.steps(RAW_COLUMNS), profile.hero)
    return None if labelled["flagged"].all() else OwnPlay(own, profile, labelled)


def _played_by(policy: Policy, steps: pl.DataFrame) -> list[str]:
    logged = pl.col("dodge_prob")
    steps = steps.filter(logged.is_not_null().any().over("episode_id"))
    if steps.is_empty():
        return []
    steps = steps.with_columns(p_dodge=policy.dodge_probs(bridge_gaps(steps)))
    apart, presses = (logged - pl.col("p_dodge")).abs(), pl.max_horizontal(logged, "p_dodge")
    agrees = apart.sum() <= MAX_DISAGREEMENT * presses.sum()
    by_episode = steps.drop_nulls("dodge_prob").group_by("episode_id").agg(agrees=agrees)
    return by_episode.filter("agrees")["episode_id"].to_list()
