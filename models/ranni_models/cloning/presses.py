"""Key presses as targets and as scores. Arrays are [row, key], in order."""

from typing import Literal, NamedTuple

import numpy as np

EARLY_S = 0.12  # how long before the real press a predicted one still counts
THRESHOLDS = np.round(np.arange(0.05, 0.96, 0.05), 2)

HeadKind = Literal["next", "chunk", "events"]


class Matches(NamedTuple):
    predicted: np.ndarray  # presses
    right: np.ndarray  # those of them that a real one follows in time
    real: np.ndarray


def before(held: np.ndarray, step: np.ndarray) -> np.ndarray:
    return np.roll(held, 1, axis=0) & (step > 0)[:, None]


def ahead(values: np.ndarray, step: np.ndarray, lead: int) -> tuple[np.ndarray, np.ndarray]:
    """The values `lead` rows later, and whether the episode lasts that long."""
    return np.roll(values, -lead, axis=0), np.roll(step, -lead) == step + lead


def targets(
    held: np.ndarray, step: np.ndarray, head: HeadKind, horizon: int
) -> tuple[np.ndarray, np.ndarray]:
    """[row, step ahead, event, key], and which count. Events are held, or press and release."""
    was = before(held, step)
    now = np.stack([held & ~was, was & ~held] if head == "events" else [held], axis=1)
    wanted, known = zip(*(ahead(now, step, lead) for lead in range(horizon)), strict=True)
    return np.stack(wanted, axis=1), np.stack(known, axis=1)[..., None, None]


def decide(chances: np.ndarray, was_held: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The keys to hold, from [..., event, key] chances for this step. For NumPy and JAX alike."""
    pressed = chances[..., 0, :] > thresholds
    if chances.shape[-2] == 1:
        return pressed
    return (was_held & (chances[..., 1, :] <= thresholds)) | (~was_held & pressed)


def match(presses: np.ndarray, held: np.ndarray, step: np.ndarray, step_hz: float) -> Matches:
    """One to one. A late press never counts, since it could be a copy of the real one."""
    real = held & ~before(held, step)
    free, right = real.copy(), np.zeros_like(real)
    for lead in range(round(EARLY_S * step_hz) + 1):
        later, inside = ahead(free, step, lead)
        found = presses & ~right & later & inside[:, None]
        right |= found
        free &= ~np.roll(found, lead, axis=0)
    return Matches(presses, right, real)


def predicted_presses(chances: np.ndarray, step: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    down = chances[:, 0] > thresholds
    return down & ~before(down, step)


def tune_thresholds(
    chances: np.ndarray, held: np.ndarray, step: np.ndarray, step_hz: float
) -> np.ndarray:
    """For each key, the one with the best F1 on presses; among equals, the nearest to a half."""
    candidates = THRESHOLDS[np.abs(THRESHOLDS - 0.5).argsort(kind="stable")]
    scores = []
    for threshold in candidates:
        found = match(predicted_presses(chances, step, threshold), held, step, step_hz)
        scores.append(
            2 * found.right.sum(0) / np.maximum(found.predicted.sum(0) + found.real.sum(0), 1)
        )
    return candidates[np.argmax(scores, axis=0)]
