"""What every model and run records about the data behind it."""

from typing import Self

from ranni_datasets.errors import RanniError
from ranni_datasets.files import Document
from ranni_datasets.manifest import Sha256
from ranni_datasets.selection import STEP_HZ_TOLERANCE, Selection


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

    def including(self, other: Self) -> Self:
        """For something that also learns from another model, and so from its episodes."""
        if other.boss != self.boss or abs(other.step_hz / self.step_hz - 1) > STEP_HZ_TOLERANCE:
            raise RanniError(
                f"The model of {other.dataset} is for {other.boss} at {other.step_hz:g} steps a "
                f"second, not {self.boss} at {self.step_hz:g}. Leave it out, and one is built."
            )
        fitted = tuple(sorted({*self.fitted_episodes, *other.fitted_episodes}))
        return self.model_copy(update={"fitted_episodes": fitted})

    @property
    def reference(self) -> str:
        return f"{self.dataset}@{self.revision}"
