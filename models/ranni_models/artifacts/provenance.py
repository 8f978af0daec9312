"""What every model and run records about the data behind it."""

from collections.abc import Callable
from typing import Annotated, Self

import polars as pl
from pydantic import AfterValidator

from ranni_datasets.catalog import check_name
from ranni_datasets.copies.stored import copies_of, find_episodes
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.schema import TABLE
from ranni_datasets.selection import STEP_HZ_TOLERANCE, Selection, clean_episodes
from ranni_datasets.storage.manifest import Sha256
from ranni_datasets.storage.store import Store, Workspace
from ranni_datasets.ui.console import counted, note
from ranni_datasets.util.files import Document


class Provenance(Document):
    dataset: Annotated[str, AfterValidator(check_name)]
    revision: Sha256
    test_fold: int | None
    simulated: bool
    boss: Annotated[str, AfterValidator(lambda name: check_name(name, "boss"))]
    step_hz: float
    fitted_episodes: tuple[str, ...]

    @classmethod
    def of(cls, fitted: Selection, test_fold: int | None) -> Self:
        return cls(
            dataset=fitted.revision.name,
            revision=fitted.revision.id,
            test_fold=test_fold,
            simulated=fitted.simulated,
            boss=fitted.boss,
            step_hz=fitted.step_hz,
            fitted_episodes=tuple(fitted.ids),
        )

    def suits(self, boss: str, step_hz: float) -> bool:
        return boss == self.boss and abs(step_hz / self.step_hz - 1) <= STEP_HZ_TOLERANCE

    def including(self, other: Self) -> Self:
        """Add the training episodes of another model that this one depends on."""
        if not self.suits(other.boss, other.step_hz):
            raise RanniError(
                f"The model of {other.dataset} is for {other.boss} at {other.step_hz:g} steps a "
                f"second, not {self.boss} at {self.step_hz:g}. Leave it out, and one is built."
            )
        fitted = tuple(sorted({*self.fitted_episodes, *other.fitted_episodes}))
        return self.model_copy(update={"fitted_episodes": fitted})

    def unseen(self, selection: Selection, workspace: Workspace = None) -> Selection:
        """The episodes that were not fitted to, and that share no play with any that was."""
        fitted, revision = set(self.fitted_episodes), selection.revision
        selection = selection.without(fitted)
        if selection.episodes.is_empty() or not fitted:
            return selection
        stores = (revision.store, Store(workspace))
        home = next((x for x in stores if self.revision in x.revision_ids(self.dataset)), None)
        originals = find_episodes(home or revision.store, fitted, self.revision)
        store, shards = revision.store, revision.manifest.shards
        copies = copies_of(fitted, originals, store, shards, {*selection.ids})
        selection = selection.without([*copies])
        tables = selection.where(pl.col("source") == TABLE).ids
        if tables and home is None and not fitted <= set(originals.ids):
            note(
                f"Left out {counted(len(tables), 'episode')} from tables, which may be edited "
                f"copies of training episodes. To compare them, import or pull {self.dataset}."
            )
            return selection.without(tables)
        return selection

    @property
    def reference(self) -> str:
        return f"{self.dataset}@{self.revision}"


def unseen_episodes(
    provenance: Provenance,
    dataset: str | Revision | None,
    suitable: Callable[[Selection], Selection],
    workspace: Workspace,
) -> Selection:
    """The clean, suitable episodes that a model never saw; by default, of its own revision."""
    revision = open_dataset(dataset or provenance.reference, workspace)
    unseen = provenance.unseen(suitable(clean_episodes(revision)), workspace)
    if unseen.episodes.is_empty():
        raise RanniError(
            f"Every suitable episode of {revision} was used in training. Name other recordings "
            "with --dataset, or train with another test fold."
        )
    unseen.require_step_hz(provenance.step_hz)
    return unseen
