"""Checking or inferring the press probability of random-policy recordings.

Importance weights in off-policy evaluation divide by it, so a wrong value must not be stored.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import bdtr

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import USUAL_DODGE_PROB
from ranni_datasets.util.spans import steps_since

SIGNIFICANCE = 1e-6  # to refuse a stated probability
USUAL_SIGNIFICANCE = 1e-3  # to prefer a measured rate to the usual one
SCRIPT_SIGNIFICANCE = 1e-8  # for each episode, of which there may be very many
MIN_LOG_LIKELIHOOD_GAIN = 7  # needed to add a component to the mixture
MAX_RATES, MAX_STARTS, EM_ITERATIONS = 12, 9, 60
MIN_CERTAINTY = 0.99  # that an episode has the rate it is given
MAX_GAP_STEPS = 64


def check_dodge_prob(
    stated: float, presses: np.ndarray, steps: np.ndarray, names: Sequence[str]
) -> None:
    """Refuse a probability that the episodes contradict, together, singly or in groups."""
    if not 0 < stated < 1:
        raise RanniError(f"The press probability must lie between 0 and 1, not {stated}.")
    odd = _contradicts(stated, presses, steps)
    if _contradicts(stated, presses.sum(), steps.sum()):
        subject, rate = "The recordings press", presses.sum() / steps.sum()
    elif odd.any():
        subject, rate = f"{names[int(odd.argmax())]} presses", (presses / steps)[odd.argmax()]
    elif len(rates := _distinct_rates(presses, steps)) > 1:
        subject, rate = "Some of the recordings press", rates[np.abs(rates - stated).argmax()]
    else:
        return
    raise RanniError(
        f"{subject} dodge on {rate:.1%} of steps, which a press probability of {stated:g} cannot "
        "explain. Correct --dodge-prob, or leave it out to have it inferred."
    )


def scripted_error(name: str) -> RanniError:
    return RanniError(
        f"The presses of {name} follow a pattern, so they were not drawn with one probability. "
        "Import it with no --dodge-prob and no dodge_prob column."
    )


def infer_dodge_probs(presses: np.ndarray, steps: np.ndarray, folders: np.ndarray) -> np.ndarray:
    """A probability for each episode, shared among those that agree. NaN where it is unclear.

    `folders` numbers each episode's folder, whose other episodes say which rates are likely.
    """
    probs = np.full(len(steps), np.nan)
    varied = (presses > 0) & (presses < steps)
    if not varied.any():
        return probs
    presses, steps, folders = presses[varied], steps[varied], folders[varied]
    rates, shares, _ = _fit_rates(_distinct_rates(presses, steps), presses, steps, folders)
    nearest = np.abs(rates - USUAL_DODGE_PROB).argmin()
    totals = (np.round(shares[:, nearest] @ x).astype(int) for x in (presses, steps))
    if _tail(USUAL_DODGE_PROB, *totals) >= USUAL_SIGNIFICANCE:
        rates[nearest] = USUAL_DODGE_PROB
    likeliest = rates[shares.argmax(axis=1)]
    clear = (shares.max(axis=1) >= MIN_CERTAINTY) & ~_contradicts(likeliest, presses, steps)
    probs[varied] = np.where(clear, likeliest, np.nan)
    return probs


def is_scripted(columns: Mapping[str, np.ndarray]) -> bool:
    """Whether the past predicts the presses. In random play, nothing does."""
    pressed = columns["dodge"] > 0
    if pressed.all() or not pressed.any():
        return False
    masks = np.array(_situations(pressed, columns))
    tails = _tail(pressed.mean(), (masks & pressed).sum(axis=1), masks.sum(axis=1))
    return bool(tails.min() < SCRIPT_SIGNIFICANCE / len(masks))


def _situations(pressed: np.ndarray, columns: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """Masks of rows in which a script might press more or less. None depends on the row's press."""
    row = np.arange(len(pressed))
    since_press = steps_since(np.append(True, pressed[:-1]), row)
    masks = [since_press < gap for gap in (1, 2, 3, 4, 6, 8, 12, 16)]
    masks += [np.roll(pressed, lag) & (row >= lag) for lag in range(2, MAX_GAP_STEPS)]
    keys: list[np.ndarray] = [since_press]
    if "boss_anim_id" in columns:
        anim = np.nan_to_num(columns["boss_anim_id"].astype(float))
        anim_step = steps_since(np.diff(anim, prepend=-1) != 0, row)
        keys += [anim, anim_step, anim * len(row) + anim_step]
    if "dist_to_boss" in columns:
        keys.append(np.round(2 * columns["dist_to_boss"]))
    return masks + [_pressed_last_time(pressed, key) for key in keys]


def _pressed_last_time(pressed: np.ndarray, key: np.ndarray) -> np.ndarray:
    """The rows for which the previous row with the same key had a press."""
    order = np.argsort(key, kind="stable")
    mask = np.zeros(len(key), bool)
    mask[order[1:]] = (key[order[1:]] == key[order[:-1]]) & pressed[order[:-1]]
    return mask


def _distinct_rates(presses: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The rates of a binomial mixture. Components are added while they clearly improve the fit."""
    one_folder = np.zeros(len(steps), int)
    starts = np.unique(np.quantile(presses / steps.clip(1), np.linspace(0, 1, MAX_STARTS)))
    rates, _, score = _fit_rates(starts[:1], presses, steps, one_folder)
    while len(rates) < min(MAX_RATES, len(steps)):
        fits = (_fit_rates(np.append(rates, x), presses, steps, one_folder) for x in starts)
        more, _, better = max(fits, key=lambda fit: fit[2])
        if better < score + MIN_LOG_LIKELIHOOD_GAIN:
            break
        rates, score = more, better
    return rates


def _fit_rates(
    rates: np.ndarray, presses: np.ndarray, steps: np.ndarray, folders: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """By EM: the rates, each episode's chance of having each, and the log likelihood."""
    shares, score = np.full((len(steps), len(rates)), 1 / len(rates)), -np.inf
    for _ in range(EM_ITERATIONS):
        counts = np.array([np.bincount(folders, share) for share in shares.T]).T + 0.1
        prior = (counts / counts.sum(axis=1, keepdims=True))[folders]
        rates = rates.clip(1e-9, 1 - 1e-9)
        joint = np.log(prior) + np.outer(presses, np.log(rates))
        joint += np.outer(steps - presses, np.log1p(-rates))
        each = np.logaddexp.reduce(joint, axis=1, keepdims=True)
        shares, previous, score = np.exp(joint - each), score, float(each.sum())
        rates = presses @ shares / (steps @ shares).clip(1e-9)
        if abs(score - previous) < 1e-3:
            break
    return rates, shares, score


def _contradicts(prob: float | np.ndarray, presses: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Corrected for the number of episodes tested."""
    return _tail(prob, presses, steps) < SIGNIFICANCE / np.size(steps)


def _tail(prob: float | np.ndarray, presses: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The p-value of a two-sided binomial test."""
    return 2 * np.minimum(bdtr(presses, steps, prob), bdtr(steps - presses, steps, 1 - prob))
