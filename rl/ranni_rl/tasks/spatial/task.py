"""The spatial task: the fight task, where the recordings have positions, facings and clocks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import jax
import numpy as np

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision
from ranni_datasets.util.settings import Needs
from ranni_models.observations.actions import SPATIAL_ACTIONS
from ranni_models.observations.raw import RawObservation
from ranni_models.observations.spatial_groups import SPATIAL_GROUPS, allowed_keys
from ranni_models.observations.spatial_tables import token_map
from ranni_models.observations.tables import EncoderParams
from ranni_models.policies.explorers import WANDERER
from ranni_models.policies.policy import Policy
from ranni_models.policies.spatial_scripts import spatial_fighter
from ranni_models.runtime import prepare_jax
from ranni_models.twin.spatial.fitting.train import train_spatial_twin
from ranni_models.twin.spatial.forecast import spatial_encoder_params
from ranni_models.twin.spatial.params import TAP_STEPS
from ranni_models.twin.spatial.stored import SpatialTwin
from ranni_rl.tasks.boss.config import BossConfig
from ranni_rl.tasks.boss.run import BossRun, TwinLike, twin_folder
from ranni_rl.tasks.fight import FightTask
from ranni_rl.tasks.spatial.environment import SpatialEnvironment

# Scored fights write no memory, so nothing puts the hero back in the arena.
LIVE_RULES = {
    "teleport": False,
    "release_shift_steps": TAP_STEPS - 1,
    "needed": ("HeroSp", "NpcHp", "NpcAnimRing", "HeroAnimRing", "NpcRotation"),
}


class SpatialConfig(BossConfig):
    NEEDS = (
        Needs(
            "character late_release_prob correct_timing hard_margin live dodge_window* "
            "world_model* rudder*",
            "a twin that is fitted to distances (--task fight)",
            lambda _: False,
        ),
        *BossConfig.NEEDS,
    )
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
        "total_timesteps": 25_000_000,
        "learning_rate": 1e-3,
        "ent_coef": 0.005,
        "damage_reward": 7.0,
        "final_damage_reward": None,
    }


@dataclass(frozen=True)
class _MaskedStep:
    step: Callable  # a trained network's, whose params and state begin with the encoder's

    def __call__(self, params: tuple, state: tuple, raw: RawObservation) -> tuple[Any, Any]:
        state, key_probs = self.step(params, state, raw)
        return state, key_probs * allowed_keys(params[0], state[0])


class SpatialTask(FightTask):
    CONFIG, ENVIRONMENT = SpatialConfig, SpatialEnvironment
    LIVE_RULES, READS_CLOCKS = LIVE_RULES, True

    @classmethod
    def spaces(cls, task: str) -> tuple:
        return SPATIAL_GROUPS, SPATIAL_ACTIONS

    @classmethod
    def fit_twin(cls, revision: Revision, config: BossConfig) -> Any:
        fold, seed = config.test_fold, config.seed
        return train_spatial_twin(revision, test_fold=fold, seed=seed, **config.included)

    @classmethod
    def load_twin(cls, twin: TwinLike) -> Any:
        if not isinstance(twin, Path | str) or twin == "shipped":
            raise RanniError("No spatial twin is shipped. Name one's folder, or a campaign's run.")
        return SpatialTwin.load(twin_folder(Path(twin)))

    @property
    def spatial_twin(self) -> SpatialTwin:
        twin: Any = self.twin
        return twin

    @cached_property
    def fight_params(self) -> Any:
        return self.spatial_twin.params

    @cached_property
    def encoder_params(self) -> EncoderParams:
        prepare_jax()
        return spatial_encoder_params(self.spatial_twin)

    @property
    def known_anim_ids(self) -> tuple[int, ...]:
        return tuple(self.fight_params.boss.anim_ids[1:].tolist())

    @property
    def assumed_abilities(self) -> list[dict[str, Any]]:
        return []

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

    def params_of(self, origin: BossRun) -> Any:
        """Each move keeps its embedding. A new one starts with that of an unknown move."""
        tokens = token_map(origin.encoder_params.tables, self.encoder_params.tables)

        def renumbered(path: tuple, leaf: np.ndarray) -> np.ndarray:
            return leaf[tokens] if path[-1].key == "embedding" else leaf

        return jax.tree.map_with_path(renumbered, origin.params)
