"""The result of comparing runs."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import computed_field

from ranni_datasets.ui.console import print_table, say, with_interval
from ranni_datasets.util.files import Document
from ranni_models.evaluation.hit_terms import HitTerms
from ranni_models.evaluation.intervals import Interval


class Score(Document):
    """A difference is this run's less the first's, paired by episode. Intervals are 95%."""

    value: float
    interval: Interval | None
    difference: float | None = None
    difference_interval: Interval | None = None

    @classmethod
    def of_each(cls, terms: list[HitTerms]) -> list[Self]:
        first, *others = (cls(value=x.rate, interval=x.interval) for x in terms)
        gaps = (x.less(terms[0]) for x in terms[1:])
        return [first] + [
            cls(
                **dict(own)
                | {"difference": x.hits_per_1000, "difference_interval": x.hits_interval}
            )
            for own, x in zip(others, gaps, strict=True)
        ]

    @property
    def clear(self) -> bool | None:
        bounds = self.difference_interval
        return None if bounds is None else bounds[0] > 0 or bounds[1] < 0

    def cells(self, digits: int) -> tuple[str, str]:
        difference = with_interval(self.difference, self.difference_interval, digits)
        return with_interval(self.value, self.interval, digits), difference


class Compared(Document):
    run: Path
    config: dict[str, Any]  # only what differs between the runs
    method: Literal["doubly_robust", "own_play", "twin"]
    hits_per_1000: float
    hits_interval: Interval | None
    difference: float | None
    difference_interval: Interval | None
    difference_is_real: bool | None  # whether that interval leaves out 0, and can be relied on
    twin: Score  # hits per 1,000 steps in the first run's twin
    twin_win_rate: Score | None

    @property
    def headline(self) -> Score:
        differences = self.model_dump(include={"difference", "difference_interval"})
        return Score(value=self.hits_per_1000, interval=self.hits_interval, **differences)


class Comparison(Document):
    runs: tuple[Compared, ...]
    basis: str
    dataset: str | None  # None if only the twin judged them
    episodes: int
    simulated: bool
    warnings: tuple[str, ...]

    @computed_field
    @property
    def conclusions(self) -> list[str]:
        first, *others = self.runs
        return [_conclusion(x, first, in_twin=self.dataset is None) for x in others]

    def print(self) -> None:
        names = [str(x.run) for x in self.runs]
        if keys := list(self.runs[0].config):
            rows = [[json.dumps(x.config[key]) for key in keys] for x in self.runs]
            rows = [[name, *row] for name, row in zip(names, rows, strict=True)]
            print_table(["run", *keys], rows, "How they differ")
        columns = {"hits per 1,000 (95%)": [x.headline.cells(2) for x in self.runs]}
        if self.dataset:
            columns["in the twin"] = [x.twin.cells(2) for x in self.runs]
        if self.runs[0].twin_win_rate:
            columns["wins"] = [x.twin_win_rate.cells(3) for x in self.runs if x.twin_win_rate]
        header = ["run", *(text for title in columns for text in (title, "less the first's"))]
        rows = [
            [name, *(cell for pair in pairs for cell in pair)]
            for name, *pairs in zip(names, *columns.values(), strict=True)
        ]
        print_table(header, rows, self.basis)
        say("\n".join(["", *self.conclusions, *self.warnings]))


def _conclusion(own: Compared, first: Compared, in_twin: bool) -> str:
    if own.difference_is_real:
        how = "less" if (own.difference or 0) < 0 else "more"
        text = f"{own.run} is hit {how} often than {first.run}, by more than chance."
    else:
        text = f"These episodes do not show that {own.run} and {first.run} differ in hits."
    if not (in_twin or own.difference_is_real) and own.twin.clear:
        how = "less" if (own.twin.difference or 0) < 0 else "more"
        text += f" In the twin alone, it is hit {how} often."
    if (wins := own.twin_win_rate) and wins.clear:
        text += f" It wins {'more' if (wins.difference or 0) > 0 else 'less'} often."
    return f"In the twin: {text}" if in_twin else text
