"""Win rates against the scripted opponents."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from ranni_datasets.ui.console import print_table, with_interval
from ranni_datasets.ui.page import Section, Table
from ranni_datasets.util.files import Document
from ranni_models.evaluation.intervals import share_interval
from ranni_rl.duel.players import SCRIPTS
from ranni_rl.duel.rules import Side
from ranni_rl.runs.conclusion import Estimate, conclusion

SCORED_GAMES = 500  # against each script
BASELINES = ("random", "chase")
HEADER = ("opponent", "win rate (95%)", "draws", *(f"{name} would win" for name in BASELINES))


class Score(Document):
    games: int
    win_rate: float
    interval: tuple[float, float]
    draw_rate: float
    baselines: dict[str, float]  # the win rate of each of those scripts, in the same games

    @classmethod
    def of(cls, results: np.ndarray, baselines: Mapping[str, np.ndarray]) -> Self:
        """A result is 1 for a win, 0 for a draw and -1 for a loss."""
        return cls(
            games=results.size,
            win_rate=float(np.mean(results > 0)),
            interval=share_interval(results > 0),
            draw_rate=float(np.mean(results == 0)),
            baselines={name: float(np.mean(x > 0)) for name, x in baselines.items()},
        )


class SideScore(Document):
    side: Side
    overall: Score
    opponents: dict[str, Score]

    @classmethod
    def of(cls, side: Side, results: np.ndarray, baselines: Mapping[str, np.ndarray]) -> Self:
        """All results are [script, game]."""
        opponents = {
            script: Score.of(results[index], {name: x[index] for name, x in baselines.items()})
            for index, script in enumerate(SCRIPTS)
        }
        return cls(side=side, overall=Score.of(results, baselines), opponents=opponents)

    @property
    def _title(self) -> str:
        return f"{self.side.capitalize()} in {self.overall.games:,} games from varied starts"

    def section(self) -> Section:
        games = np.arange(self.overall.games)
        baselines = {
            f"'{name}'": Estimate(rate, share_interval(games < round(rate * len(games))))
            for name, rate in self.overall.baselines.items()
        }
        found = conclusion(
            Estimate(self.overall.win_rate, self.overall.interval),
            baselines,
            where="Against the scripted opponents",
            measure="win rate",
            digits=2,
            lower_is_better=False,
            if_best="Train the other side, or let both evolve with `rl evolve`.",
        )
        paragraphs = [f"{self._title}.", *found.paragraphs]
        return found._replace(paragraphs=paragraphs, table=Table(HEADER, self._rows()))

    def print(self) -> None:
        print_table(HEADER, self._rows(), self._title)

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (
                name,
                with_interval(score.win_rate, score.interval, 3),
                *(f"{rate:.3f}" for rate in (score.draw_rate, *score.baselines.values())),
            )
            for name, score in (self.opponents | {"all": self.overall}).items()
        ]
