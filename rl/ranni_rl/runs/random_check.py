"""Whether a finished policy plays any better than random key presses."""

from typing import Self

import numpy as np
from scipy.special import stdtrit

from ranni_datasets.util.files import Document

EPISODES = 64


class RandomCheck(Document):
    measure: str  # with where it was taken
    policy: float
    random: float
    better: bool  # by more than chance, in a one-sided t-test at 2.5%

    @classmethod
    def of(
        cls, measure: str, policy: np.ndarray, random: np.ndarray, *, lower_is_better: bool = False
    ) -> Self:
        """Each array holds one score for each episode, and they are equally long."""
        gain = (policy.mean() - random.mean()) * (-1 if lower_is_better else 1)
        error = np.sqrt((policy.var(ddof=1) + random.var(ddof=1)) / policy.size)
        better = bool(gain > stdtrit(policy.size - 1, 0.975) * error)
        return cls(measure=measure, policy=policy.mean(), random=random.mean(), better=better)

    @property
    def warnings(self) -> list[str]:
        if self.better:
            return []
        return [
            f"This policy is no better than random play: {self.policy:.3g} against "
            f"{self.random:.3g} {self.measure}. Train for longer, or check the rewards."
        ]
