"""A campaign's `campaign.json`: what it was asked to do, and what each round gave."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import with_interval
from ranni_datasets.util.files import Document, format_version
from ranni_models.evaluation.intervals import share_interval

RECORD, REPORT = "campaign.json", "report.html"
MIN_FIGHTS = 20  # of one run, before its win rate can meet the target


class Round(Document):
    """A run, and the scored fights that it then played."""

    run: str  # a folder in the campaign's
    revision: str
    game_hours: float  # used before it was trained
    predicted_win_rate: float
    predicted_interval: tuple[float, float]
    outcomes: tuple[str, ...] = ()

    @property
    def wins(self) -> int:
        return self.outcomes.count("won")

    @property
    def win_rate(self) -> float | None:
        return self.wins / len(self.outcomes) if self.outcomes else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return share_interval(np.array(self.outcomes) == "won") if self.outcomes else None

    @property
    def predicted(self) -> str:
        return _percent(self.predicted_win_rate, self.predicted_interval)

    @property
    def played(self) -> str:
        counted = f"{self.wins} of {len(self.outcomes)}"
        return f"{counted}, {_percent(self.win_rate, self.interval)}" if self.outcomes else "none"


class Campaign(Document):
    format_version: int = format_version(1)
    boss: str
    character: str
    dataset: str
    started_from: str | None = None  # a revision of another dataset
    budget_hours: PositiveFloat = Field(le=1000)
    target_win_rate: float = Field(gt=0, le=1)
    seed: int = Field(ge=0, lt=2**31 - 1000)
    settings: dict[str, Any] = {}  # for each round's training
    simulated: bool | None = None  # whether the game is the stand-in; null until it is reached
    used_s: float = 0
    counted_steps: int = 0  # the dataset's steps that `used_s` covers
    rounds: tuple[Round, ...] = ()

    @property
    def game_hours(self) -> float:
        return self.used_s / 3600

    @property
    def target_met(self) -> bool:
        last = self.rounds[-1] if self.rounds else None
        enough = last and len(last.outcomes) >= MIN_FIGHTS
        return bool(last and enough and last.wins >= self.target_win_rate * len(last.outcomes))

    @property
    def best(self) -> Round | None:
        """The newest, which learned from the most, unless an older one surely did better."""
        if not self.rounds:
            return None
        *older, newest = self.rounds
        expected = newest.win_rate if self.target_met else newest.predicted_win_rate
        proved = {x.interval[0]: x for x in older if x.interval}
        return proved[max(proved)] if proved and max(proved) > (expected or 0) else newest

    def with_outcome(self, outcome: str) -> Campaign:
        *older, newest = self.rounds
        newest = newest.model_copy(update={"outcomes": (*newest.outcomes, outcome)})
        return self.model_copy(update={"rounds": (*older, newest)})

    def summary(self, folder: Path) -> dict[str, Any]:
        rounds = [
            x.model_dump(exclude={"outcomes"})
            | {"fights": len(x.outcomes), "played_win_rate": x.win_rate}
            | {"played_interval": x.interval, "run": str(folder / x.run)}
            for x in self.rounds
        ]
        return self.model_dump(include={"dataset", "simulated"}) | {
            "game_hours": self.game_hours,
            "run": self.best and str(folder / self.best.run),
            "target_met": self.target_met,
            "rounds": rounds,
            "report": str(folder / REPORT),
        }


def best_run(folder: Path) -> Path:
    """Of the campaign in the folder. Any other folder stands for itself."""
    if not (folder / RECORD).is_file():
        return folder
    if (best := Campaign.load(folder / RECORD).best) is None:
        raise RanniError(f"The campaign in {folder} has trained no run yet. Resume it.")
    return folder / best.run


def _percent(share: float | None, interval: tuple[float, float] | None) -> str:
    if share is None or interval is None:
        return ""
    return with_interval(100 * share, (100 * interval[0], 100 * interval[1]), 0).replace(
        " ", "% ", 1
    )
