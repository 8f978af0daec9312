"""Exploration via elliptical episodic bonuses (Henaff et al., 2022), on fixed features."""

import numpy as np
from scipy.linalg.blas import dsymv, dsyr  # pyright: ignore[reportAttributeAccessIssue]


class E3b:
    """One episode's. The bonus is h' C^-1 h, where C is ridge x I plus each earlier h h'."""

    def __init__(self, width: int, ridge: float) -> None:
        self._inverse = np.asfortranarray(np.eye(width) / ridge)  # Only its upper half is kept up.

    def bonus(self, features: np.ndarray) -> float:
        """It then counts them as seen, by the Sherman-Morrison formula."""
        features = features.astype(np.float64)
        direction = dsymv(1.0, self._inverse, features)
        bonus = float(features @ direction)
        dsyr(-1 / (1 + bonus), direction, a=self._inverse, overwrite_a=True)
        return bonus
