"""What every model and run records about the data behind it."""

from typing import Self

from ranni_datasets.files import Document
from ranni_datasets.manifest import Sha256
from ranni_datasets.selection import Selection


class Provenance(Document):
    dataset: str
    revision: Sha256
    test_fold: int | None
    simulated: bool
    boss: str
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

    @property
    def reference(self) -> str:
        return f"{self.dataset}@{self.revision}"
