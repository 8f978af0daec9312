"""Dodging with forward held, timed by the animations' own clocks."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ranni_datasets.util.settings import Needs
from ranni_models.observations.actions import DODGE_ACTIONS
from ranni_models.observations.spatial_groups import SPATIAL_DODGE_GROUPS
from ranni_models.policies.policy import Policy, constant
from ranni_models.policies.spatial_scripts import spatial_fighter
from ranni_rl.tasks.boss.config import NEEDS_ATTACKS, NEEDS_DEATHS
from ranni_rl.tasks.spatial.run import LIVE_RULES, SpatialRun, SpatialTwinConfig

FAR_INSIDE = np.float32([-99, 0, 0])


class SpatialDodgeConfig(SpatialTwinConfig):
    NEEDS = (
        NEEDS_ATTACKS,
        NEEDS_DEATHS,
        Needs("danger_zone_penalty oob_penalty soft_margin", "a task that steers", lambda _: False),
        *SpatialTwinConfig.NEEDS,
    )
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "task": "spatial-dodge",
        "total_timesteps": 10_000_000,
        "update_epochs": 1,
        "num_minibatches": 16,
        "learning_rate": 3e-3,
        "ent_coef": 0.03,
        "gamma": 0.93,
        "episode_steps": 256,
        "hit_penalty": -1.0,
        "dodge_penalty": -0.1,
        "final_dodge_penalty": -0.01,
    }


class SpatialDodgeTask(SpatialRun):
    CONFIG, LIVE_RULES = SpatialDodgeConfig, LIVE_RULES | {"teleport": True}

    @classmethod
    def spaces(cls, task: str) -> tuple:
        return SPATIAL_DODGE_GROUPS, DODGE_ACTIONS

    @cached_property
    def fight_params(self) -> Any:
        """A hero who cannot steer is put back from the edge, so the twin has none."""
        params = self.spatial_twin.params
        return params._replace(arena=params.arena._replace(cells=FAR_INSIDE[None, None]))

    def scripts(self) -> dict[str, Policy]:
        return {
            "never_dodge": constant({"move_forward": 1}),
            "random": self.random_policy,
            "windows": spatial_fighter(self.encoder_params, rolls=True, attacks=False),
        }
