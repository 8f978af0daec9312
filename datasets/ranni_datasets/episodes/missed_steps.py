"""Telling the user about missed steps as they are stored, while the set-up can still be mended."""

from collections.abc import Iterable, Iterator

from ranni_datasets.episodes.episode import Episode
from ranni_datasets.ui.console import note

HARMFUL_SHARE = 0.05  # Scattered, this costs a verdict half of its rows.


def noting_missed_steps(episodes: Iterable[Episode]) -> Iterator[Episode]:
    steps = missed = 0
    for episode in episodes:
        steps += len(episode.steps)
        if episode.summary["flagged_steps"]:
            missed += (
                episode.steps["flags"].combine_chunks().flatten().to_pylist().count("missed_step")
            )
        yield episode
    if missed:
        cure = " To miss fewer, record on a less busy machine or at a lower game speed."
        note(
            f"{missed:,} of {steps:,} steps ({100 * missed / steps:.3g}%) were missed. They are "
            "flagged, and fits and verdicts leave out the steps around them too."
            + cure
            * (missed > HARMFUL_SHARE * steps)
        )
