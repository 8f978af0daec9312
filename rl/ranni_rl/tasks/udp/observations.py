"""What a policy observes: the frame's normalised embedding, and its last action."""

from typing import NamedTuple

import numpy as np

from ranni_models.nn.observation import Observation

CLIP_STDS = 5


class RunningStats(NamedTuple):
    """Of every embedding so far, to normalise by: their common mean hides their differences."""

    seen: np.ndarray
    mean: np.ndarray
    spread: np.ndarray  # the sum of squared deviations, averaged over the components

    @classmethod
    def zeros(cls, width: int) -> RunningStats:
        return cls(np.zeros(()), np.zeros(width), np.zeros(()))

    def including(self, embedding: np.ndarray) -> RunningStats:
        """Welford's update."""
        mean = self.mean + (deviation := embedding - self.mean) / (self.seen + 1)
        return RunningStats(
            self.seen + 1, mean, self.spread + deviation @ (embedding - mean) / len(mean)
        )

    def observation(self, embedding: np.ndarray, last_action: int | None) -> Observation:
        std = np.sqrt(self.spread / max(float(self.seen), 1)) + 1e-6
        features = np.clip((embedding - self.mean) / std, -CLIP_STDS, CLIP_STDS)
        token = 0 if last_action is None else last_action + 1
        return Observation.of(embedding=features.astype(np.float32), last_action=np.int32(token))
