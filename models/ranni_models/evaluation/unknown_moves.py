"""Boss moves that a model never saw, such as those of a patch, a second phase or another boss."""

from typing import Any

import numpy as np

from ranni_datasets.game.profile import Profile
from ranni_datasets.ui.console import counted
from ranni_datasets.util.files import Document

MAX_NAMED = 10


class UnknownMoves(Document):
    boss_anim_ids: tuple[int, ...]  # the commonest first
    steps_share: float
    hits_share: float | None  # unknown where there were no hits
    labels: tuple[str, ...] = ()  # the ids with their names, if a profile was given

    @property
    def warning(self) -> str:
        ids = self.boss_anim_ids
        labels = self.labels or [*map(str, ids)]
        named = ", ".join(labels[:MAX_NAMED]) + ", ..." * (len(ids) > MAX_NAMED)
        hits = "" if self.hits_share is None else f" and {100 * self.hits_share:.3g}% of hits"
        return (
            f"The boss used {counted(len(ids), 'unknown move')} ({named}), on "
            f"{100 * self.steps_share:.3g}% of steps{hits}. To learn them, train on recordings "
            "that hold them."
        )


def unknown_moves(
    known_ids: Any, boss_anim_id: Any, hit: Any, profile: Profile | None = None
) -> UnknownMoves | None:
    """`boss_anim_id` and `hit` have an entry for each step that was read. None if all are known."""
    boss_anim_id, hit = np.asarray(boss_anim_id), np.asarray(hit, bool)
    unknown = ~np.isin(boss_anim_id, np.asarray(known_ids))
    if not unknown.any():
        return None
    ids, steps = np.unique(boss_anim_id[unknown], return_counts=True)
    commonest = tuple(ids[np.argsort(-steps, kind="stable")].tolist())
    return UnknownMoves(
        boss_anim_ids=commonest,
        labels=tuple(map(profile.move_label, commonest)) if profile else (),
        steps_share=float(unknown.mean()),
        hits_share=float(unknown[hit].mean()) if hit.any() else None,
    )
