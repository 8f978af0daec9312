"""Exploration via elliptical episodic bonuses (Henaff et al., 2022), on fixed features."""

import numpy as np


class E3b:
    """One episode's state. It avoids BLAS, whose idle threads spin and slow the encoder."""

    def __init__(self, width: int, ridge: float) -> None:
        self._inverse = np.eye(width) / ridge
        self._change = np.empty_like(self._inverse)

    def bonus(self, features: np.ndarray) -> float:
        """h' C^-1 h, where C is ridge x I plus h h' for each h that was remembered."""
        return float(features @ self._solve(features))

    def remember(self, features: np.ndarray) -> None:
        """The Sherman-Morrison formula."""
        direction = self._solve(features)
        direction /= np.sqrt(1 + features @ direction)
        self._inverse -= np.einsum("i,j->ij", direction, direction, out=self._change)

    def _solve(self, features: np.ndarray) -> np.ndarray:
        return np.vecdot(self._inverse, features.astype(np.float64))
