"""Unbroken stretches of a mask."""

from typing import Any

import numpy as np


def stretches(mask: Any) -> np.ndarray:
    """[stretch, 2]: where each run of True starts, and the row after its end."""
    return np.flatnonzero(np.diff(np.concatenate([[0], mask, [0]]))).reshape(-1, 2)
