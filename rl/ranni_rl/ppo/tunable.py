"""PPO whose numeric settings are arguments of its compiled iteration, for sweeps."""

from collections.abc import Collection
from copy import copy
from typing import Any

import numpy as np
from jax import Array

from ranni_rl.ppo.config import TUNABLE_KEYS
from ranni_rl.ppo.learner import Ppo, TrainState, as_floats, optimizer_of


class TunablePpo(Ppo):
    """Its `config` may be replaced by one that differs in `keys` and the seed.

    If any of `keys` is the environment's, that needs a `with_config(config)`.
    """

    def __init__(self, plain: Ppo, keys: Collection[str]) -> None:
        super().__init__(plain.env, plain.network, plain.config)
        self._keys, self._tuned = keys, self._over_shards(self._iterate_tuned)

    def iterate(self, state: TrainState) -> tuple[TrainState, dict[str, float]]:
        values = {x: np.full(self._shards, getattr(self.config, x), np.float32) for x in self._keys}
        state, metrics = self._tuned(state, self._seeds(), self.shard(values))
        return state, as_floats(metrics)

    def _iterate_tuned(self, state: TrainState, seed: Array, values: dict[str, Array]) -> tuple:
        tuned: Any = copy(self)
        tuned.config = self.config.model_copy(update=values)
        tuned._optimizer = optimizer_of(tuned.config)
        if values.keys() - {*TUNABLE_KEYS}:
            tuned.env = tuned.env.with_config(tuned.config)
        return tuned._iterate_shard(state, seed)
