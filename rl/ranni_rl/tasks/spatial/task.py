"""The spatial task: the fight task, where the recordings have positions, facings and clocks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from ranni_models.observations.actions import SPATIAL_ACTIONS
from ranni_models.observations.raw import RawObservation
from ranni_models.observations.spatial_groups import SPATIAL_GROUPS, allowed_keys
from ranni_models.policies.explorers import WANDERER
from ranni_models.policies.policy import Policy
from ranni_models.policies.spatial_scripts import spatial_fighter
from ranni_rl.tasks.fight import FightTask
from ranni_rl.tasks.spatial.run import SpatialRun, SpatialTwinConfig


class SpatialConfig(SpatialTwinConfig):
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "task": "spatial",
        "total_timesteps": 40_000_000,
        "hidden_sizes": [96, 64],
        "num_envs": 1024,
        "num_steps": 64,
        "update_epochs": 1,
        "num_minibatches": 32,
        "learning_rate": 2e-3,
        "ent_coef": 0.01,
        "gamma": 0.97,
        "gae_lambda": 0.85,
        "vf_coef": 1.0,
        "episode_steps": 512,
        "hit_penalty": -0.3,
        "damage_penalty": -2.0,
        "damage_reward": 20.0,
        "final_damage_reward": 7.0,
        "dodge_penalty": -0.003,
        "final_dodge_penalty": None,
        "danger_zone_penalty": -0.005,
        "soft_margin": 2.5,
        "oob_penalty": -1.0,
        "death_penalty": -1.0,
        "win_reward": 1.0,
    }
    INIT_DEFAULTS: ClassVar[dict[str, Any]] = {
        "total_timesteps": 20_000_000,
        "learning_rate": 1e-3,
        "ent_coef": 0.005,
        "damage_reward": 5.0,
        "final_damage_reward": None,
    }


@dataclass(frozen=True)
class _MaskedStep:
    step: Callable  # a trained network's, whose params and state begin with the encoder's

    def __call__(self, params: tuple, state: tuple, raw: RawObservation) -> tuple[Any, Any]:
        state, key_probs = self.step(params, state, raw)
        return state, key_probs * allowed_keys(params[0], state[0])


class SpatialTask(SpatialRun, FightTask):
    CONFIG, REFILLS_HP = SpatialConfig, False

    @classmethod
    def spaces(cls, task: str) -> tuple:
        return SPATIAL_GROUPS, SPATIAL_ACTIONS

    @cached_property
    def policy(self) -> Policy:
        policy = super().policy
        return policy if self.function else policy._replace(step=_MaskedStep(policy.step))

    @property
    def random_policy(self) -> Policy:
        return WANDERER

    def scripts(self) -> dict[str, Policy]:
        return {
            "attack_blindly": spatial_fighter(self.encoder_params, rolls=False),
            "windows_and_openings": spatial_fighter(self.encoder_params, rolls=True),
        }
