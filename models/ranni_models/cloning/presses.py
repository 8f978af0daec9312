"""Key presses as training targets, and matching predicted to real ones. Arrays are [row, key]."""

from typing import Literal, NamedTuple

import numpy as np

EARLY_S = 0.12  # how long before the real press a predicted one still counts
THRESHOLDS = np.round(np.arange(0.05, 0.96, 0.05), 2)

HeadKind = Literal["next", "chunk", "events"]


class Matches(NamedTuple):
    predicted: np.ndarray  # presses
    right: np.ndarray  # the predicted presses that a real one follows soon enough
    real: np.ndarray


def before(held: np.ndarray, step: np.ndarray) -> np.ndarray:
    return np.roll(held, 1, axis=0) & (step > 0)[:, None]


def ahead(values: np.ndarray, step: np.ndarray, lead: int) -> tuple[np.ndarray, np.ndarray]:
    """The values `lead` rows later, and whether the episode lasts that long."""
    return np.roll(values, -lead, axis=0), np.roll(step, -lead) == step + lead


def targets(
    held: np.ndarray, step: np.ndarray, head: HeadKind, horizon: int
) -> tuple[np.ndarray, np.ndarray]:
    """Targets as [row, step ahead, event, key], and their mask. Events: held, or press, release."""
    was = before(held, step)
    now = np.stack([held & ~was, was & ~held] if head == "events" else [held], axis=1)
    wanted, known = zip(*(ahead(now, step, lead) for lead in range(horizon)), strict=True)
    return np.stack(wanted, axis=1), np.stack(known, axis=1)[..., None, None]


def decide(probs: np.ndarray, was_held: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The keys to hold, from [..., event, key] probs for this step. For NumPy and JAX alike."""
    pressed = probs[..., 0, :] > thresholds
    if probs.shape[-2] == 1:
        return pressed
    return (was_held & (probs[..., 1, :] <= thresholds)) | (~was_held & pressed)


def match(presses: np.ndarray, held: np.ndarray, step: np.ndarray, step_hz: float) -> Matches:
    """Match presses one to one. A late press never counts, as it could copy the real one."""
    real = held & ~before(held, step)
    free, right = real.copy(), np.zeros_like(real)
    for lead in range(round(EARLY_S * step_hz) + 1):
        later, inside = ahead(free, step, lead)
        found = presses & ~right & later & inside[:, None]
        right |= found
        free &= ~np.roll(found, lead, axis=0)
    return Matches(presses, right, real)


def predicted_presses(
    probs: np.ndarray, step: np.ndarray, thresholds: np.ndarray | float
) -> np.ndarray:
    down = probs[:, 0] > thresholds
    return down & ~before(down, step)


def tune_thresholds(
    probs: np.ndarray, held: np.ndarray, step: np.ndarray, step_hz: float
) -> np.ndarray:
    """Each key's threshold with the best F1 on presses. Ties go to the nearest to 0.5."""
    candidates = THRESHOLDS[np.abs(THRESHOLDS - 0.5).argsort(kind="stable")]
    scores = []
    for threshold in candidates:
        found = match(predicted_presses(probs, step, threshold), held, step, step_hz)
        scores.append(
            2 * found.right.sum(0) / np.maximum(found.predicted.sum(0) + found.real.sum(0), 1)
        )
    return candidates[np.stack(scores).argmax(axis=0)]
