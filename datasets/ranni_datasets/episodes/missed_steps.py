"""Reporting missed steps as they are stored, so that the user can fix the recording set-up."""

from collections.abc import Iterable, Iterator

from ranni_datasets.episodes.episode import Episode
from ranni_datasets.ui.console import note

HARMFUL_SHARE = 0.05  # If scattered, this many gaps exclude half the rows from an evaluation.


def noting_missed_steps(episodes: Iterable[Episode]) -> Iterator[Episode]:
    steps = missed = 0
    for episode in episodes:
        steps += len(episode.steps)
        if episode.summary["flagged_steps"]:
            flags = episode.steps["flags"].combine_chunks().flatten()
            missed += flags.to_pylist().count("missed_step")
        yield episode
    if missed:
        cure = " To miss fewer, record on a less busy machine or at a lower game speed."
        cure = cure if missed > HARMFUL_SHARE * steps else ""
        note(
            f"{missed:,} of {steps:,} steps ({100 * missed / steps:.3g}%) were missed. They are "
            f"flagged, and fitting and evaluation leave out the steps around them too.{cure}"
        )
