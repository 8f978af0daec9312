"""Reconciling the presses in random-policy recordings with the probability behind them.

Every real-data estimate divides by this probability, so a wrong one must not get in.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr

from ranni_datasets.errors import RanniError
from ranni_datasets.profile import USUAL_DODGE_PROB

SIGNIFICANCE = 1e-6


def check_dodge_prob(
    stated: float, presses: np.ndarray, steps: np.ndarray, names: Sequence[str]
) -> None:
    """Refuse a probability that the episodes contradict, together or singly."""
    if not 0 < stated < 1:
        raise RanniError(f"The press probability must lie between 0 and 1, not {stated}.")
    odd = _contradicts(stated, presses, steps)
    if _contradicts(stated, presses.sum(), steps.sum()):
        subject, rate = "The recordings press", presses.sum() / steps.sum()
    elif odd.any():
        subject, rate = f"{names[int(odd.argmax())]} presses", (presses / steps)[odd.argmax()]
    else:
        return
    raise RanniError(
        f"{subject} dodge on {rate:.1%} of steps, which a press probability of {stated:g} cannot "
        "explain. Correct --dodge-prob, or leave it out to have it inferred."
    )


def infer_dodge_probs(presses: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A probability for each episode, shared among those that agree. NaN if it never varies."""
    probs = np.full(len(steps), np.nan)
    pending = (presses > 0) & (presses < steps)
    candidate = USUAL_DODGE_PROB
    while pending.any():
        group = pending & ~_contradicts(candidate, presses, steps)
        if _contradicts(candidate, presses[group].sum(), steps[group].sum()):
            candidate = presses[group].sum() / steps[group].sum()
        probs[group] = candidate
        pending &= ~group
        if pending.any():
            rates = np.sort((presses / steps)[pending])
            candidate = rates[len(rates) // 2]
    return probs


def _contradicts(prob: float, presses: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A two-sided binomial test, corrected for the number of episodes tested."""
    tail = np.minimum(bdtr(presses, steps, prob), bdtr(steps - presses, steps, 1 - prob))
    return 2 * tail < SIGNIFICANCE / np.size(steps)
