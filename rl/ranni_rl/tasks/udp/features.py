"""What a policy is shown: the embedding beside those before it, and its last action."""

from typing import NamedTuple

import numpy as np

from ranni_models.observations.encoder import Observation

CLIP_STDS = 5


class Moments(NamedTuple):
    """Of every embedding so far. What all of a game's frames share would drown the rest."""

    seen: np.ndarray
    mean: np.ndarray
    spread: np.ndarray  # the sum of squared deviations, for a typical component

    @classmethod
    def blank(cls, width: int) -> "Moments":
        return cls(np.zeros(()), np.zeros(width), np.zeros(()))

    def including(self, embedding: np.ndarray) -> "Moments":
        """Welford's update."""
        mean = self.mean + (deviation := embedding - self.mean) / (self.seen + 1)
        return Moments(
            self.seen + 1, mean, self.spread + deviation @ (embedding - mean) / len(mean)
        )

    def observation(self, embedding: np.ndarray, last_action: int | None) -> Observation:
        std = np.sqrt(self.spread / max(float(self.seen), 1)) + 1e-6
        features = np.clip((embedding - self.mean) / std, -CLIP_STDS, CLIP_STDS)
        token = 0 if last_action is None else last_action + 1
        return Observation(features.astype(np.float32), np.array([token], np.int32))
