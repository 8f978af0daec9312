"""Consecutive rows: spans of a mask, and the steps since an event."""

from typing import Any

import numpy as np


def true_spans(mask: Any) -> np.ndarray:
    """The [start, stop) rows of each span of consecutive True values, with shape [spans, 2]."""
    return np.flatnonzero(np.diff(np.concatenate([[0], mask, [0]]))).reshape(-1, 2)


def steps_since(starts: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Each row's `step`, counted from the latest row where `starts` is True, or from row 0."""
    return step - step[np.maximum.accumulate(np.where(starts, np.arange(len(step)), 0))]
