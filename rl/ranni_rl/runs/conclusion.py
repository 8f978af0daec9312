"""A run's standing against its baselines, in words."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ranni_datasets.ui.charts import Chart, Series
from ranni_datasets.ui.console import with_interval
from ranni_datasets.ui.page import Section

type Interval = tuple[float, float]


class Estimate(NamedTuple):
    value: float | None
    interval: Interval | None = None  # 95%


class Standing(NamedTuple):
    """The names of the baselines, by how the policy compares with each."""

    beats: list[str]
    loses_to: list[str]
    level_with: list[str]  # The intervals overlap, or one of them is unknown.

    @classmethod
    def of(
        cls, own: Estimate, baselines: Mapping[str, Estimate], *, lower_is_better: bool
    ) -> Standing:
        """A difference counts only if the two intervals do not overlap, which is cautious."""
        above, below = [], []
        for name, other in baselines.items():
            if own.interval and other.interval:
                above += [name] * (own.interval[0] > other.interval[1])
                below += [name] * (own.interval[1] < other.interval[0])
        level = [name for name in baselines if name not in above + below]
        return cls(below, above, level) if lower_is_better else cls(above, below, level)

    def sentence(self, where: str) -> str:
        """For example: `In the twin, this policy is better than A and B, and worse than C.`"""
        phrases = ("is better than", "is worse than", "cannot be told apart from")
        clauses = [f"{x} {listed(names)}" for x, names in zip(phrases, self, strict=True) if names]
        return f"{where}, this policy {'. It '.join(clauses)}."


STANDING_TERM = (
    "better, worse",
    "the two 95% intervals do not overlap. An interval is the range that the true value most "
    "likely lies in, given how few episodes were measured.",
)


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def bars(label: str, estimates: Mapping[str, Estimate]) -> Series:
    low, high = ([x.interval and x.interval[end] for x in estimates.values()] for end in (0, 1))
    return Series(label, list(estimates), [x.value for x in estimates.values()], low, high)


def conclusion(
    own: Estimate,
    baselines: Mapping[str, Estimate],
    *,
    where: str,
    measure: str,
    digits: int,
    lower_is_better: bool,
    if_best: str,
) -> Section:
    """A report's first section, from one measure. `if_best` is what to do if it beats them all."""
    standing = Standing.of(own, baselines, lower_is_better=lower_is_better)
    others = "; ".join(f"{name}, {with_interval(*x, digits)}" for name, x in baselines.items())
    figures = f"Its {measure}: {with_interval(*own, digits)}. The baselines': {others}."
    behind = standing.loses_to or standing.level_with
    next_step = "Train for longer, or check the rewards." if behind else if_best
    direction = "lower" if lower_is_better else "higher"
    series = bars(measure, {"this policy": own, **baselines})
    return Section(
        "Conclusion",
        [figures, f"Next: {next_step}"],
        charts=[Chart([series], "policy", f"{measure} ({direction} is better)")],
        lead=standing.sentence(where),
        terms=[("baseline", "a simple script that a policy should beat."), STANDING_TERM],
    )
