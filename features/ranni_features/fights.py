"""A dataset's clean episodes as labelled rows: what every feature starts from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Profile, load_profile
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import Selection, clean_episodes
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note
from ranni_features.gaps import Gaps
from ranni_features.runs import FIGHT_COLUMNS, label_fight
from ranni_features.step_rate import require_usable_rate

BATCH_STEPS = 2**20


@dataclass(frozen=True)
class Fights:
    """Rows are read a batch of whole episodes at a time, so a dataset may be larger than memory."""

    selection: Selection
    profile: Profile
    step_hz: float
    needed: tuple[str, ...] = ("boss_anim_id", "damage_taken")  # A null in one is a missed step.

    def batches(self) -> Iterator[pl.DataFrame]:
        """Rows from `label_fight`. Animation runs are numbered within each batch."""
        small = self.selection.episodes["steps"].sum() < BATCH_STEPS
        return iter(self._kept) if small else self._read()

    def each(self, work: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(map(work, self.batches()))

    @cached_property
    def gaps(self) -> Gaps | None:
        counts = self.each(lambda rows: rows.select((~pl.col("missed", "flagged")).sum()))
        return Gaps.of(int(self.selection.episodes["steps"].sum()), *counts.sum().row(0))

    @cached_property
    def _kept(self) -> list[pl.DataFrame]:
        return list(self._read())

    def _read(self) -> Iterator[pl.DataFrame]:
        for steps in self.selection.step_batches(FIGHT_COLUMNS, BATCH_STEPS):
            rows = label_fight(steps, self.profile.hero, self.needed)
            if not rows.is_empty():
                yield rows


def as_selection(data: str | Revision | Selection, workspace: Workspace) -> Selection:
    return data if isinstance(data, Selection) else clean_episodes(open_dataset(data, workspace))


def load_fights(
    source: str | Revision | Selection, workspace: Workspace = None, *, timed: bool = True
) -> Fights:
    """`timed` refuses a step rate that would make times in seconds wrong."""
    chosen = as_selection(source, workspace).where(pl.col("hits").is_not_null())
    if not chosen.episodes.is_empty():
        profile = load_profile(chosen.boss, chosen.revision.store.workspace)
        fights = Fights(chosen, profile, chosen.step_hz)
        if (first := next(fights.batches(), None)) is not None:
            if timed:
                require_usable_rate(first, profile.hero, fights.step_hz, chosen.revision)
            if fights.gaps:
                note(fights.gaps.warning)
            return fights
    raise RanniError(
        f"{chosen.revision} has no clean episode of that kind with the boss's animations and the "
        "hero's damage. `datasets show` says what it holds."
    )
