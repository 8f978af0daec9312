"""A run of the udp task, and what it keeps in its folder."""

import numpy as np

from ranni_models.artifacts.folder import CARD_NAME
from ranni_models.embeddings.foresight import Foresight
from ranni_rl.ppo.distributions import Categorical
from ranni_rl.ppo.network import ActorCritic
from ranni_rl.runs.files import FORESIGHT
from ranni_rl.runs.run import Run
from ranni_rl.tasks.udp.config import UdpConfig


class UdpRun(Run[UdpConfig]):
    CONFIG, DESCRIPTION = UdpConfig, "a run of the udp task"

    @property
    def network(self) -> ActorCritic:
        """Its one token is the last action, or none."""
        count = len(self.config.udp_keys)
        return ActorCritic(Categorical(count), self.config, token_count=count + 1)

    def rates(self, event: str) -> np.ndarray:
        """Per 1,000 steps, in each rollout of training."""
        return np.array([row[f"{event}_per_1000"] for row in self.metrics()])

    def self_contained_config(self) -> UdpConfig:
        """The config, naming the run's own copy of any foresight model."""
        if self.config.foresight_model is None:
            return self.config
        if not ((copy := self.folder / FORESIGHT) / CARD_NAME).exists():
            Foresight.load(self.config.foresight_model).save(copy)
        return self.config.model_copy(update={"foresight_model": str(copy)})
