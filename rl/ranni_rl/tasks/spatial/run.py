"""What the tasks in a spatial twin share."""

from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision
from ranni_datasets.util.settings import Needs
from ranni_models.observations.spatial_groups import Clock, timed_tap
from ranni_models.observations.spatial_tables import token_map
from ranni_models.observations.tables import EncoderParams
from ranni_models.policies.policy import Policy
from ranni_models.runtime import prepare_jax
from ranni_models.twin.spatial.fitting.train import train_spatial_twin
from ranni_models.twin.spatial.forecast import spatial_encoder_params
from ranni_models.twin.spatial.stored import SpatialTwin
from ranni_rl.tasks.boss.config import BossConfig
from ranni_rl.tasks.boss.run import BossRun, TwinLike, twin_folder
from ranni_rl.tasks.boss.task import BossTask
from ranni_rl.tasks.spatial.environment import SpatialEnvironment

# Scored fights write no memory, so nothing puts the hero back in the arena.
LIVE_RULES = {
    "teleport": False,
    "release_shift_steps": -0.5,
    "needed": ("HeroSp", "NpcHp", "NpcAnimRing", "HeroAnimRing", "NpcRotation"),
}


class SpatialTwinConfig(BossConfig):
    NEEDS = (
        Needs(
            "character late_release_prob correct_timing hard_margin live dodge_window* "
            "world_model* rudder*",
            "a twin that is fitted to distances (--task fight)",
            lambda _: False,
        ),
        *BossConfig.NEEDS,
    )


class SpatialRun(BossTask):
    ENVIRONMENT = SpatialEnvironment
    LIVE_RULES = LIVE_RULES

    @classmethod
    def fit_twin(cls, revision: Revision, config: BossConfig) -> Any:
        fold, seed = config.test_fold, config.seed
        return train_spatial_twin(
            revision, test_fold=fold, seed=seed, attacks=not cls.REFILLS_HP, **config.included
        )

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
    def tap(self) -> Policy:
        return Policy(timed_tap, self.encoder_params, Clock())

    @property
    def known_anim_ids(self) -> tuple[int, ...]:
        return tuple(self.fight_params.boss.anim_ids[1:].tolist())

    @property
    def assumed_abilities(self) -> list[dict[str, Any]]:
        return []

    def params_of(self, origin: BossRun) -> Any:
        """Each move keeps its embedding. A new one starts with that of an unknown move."""
        tokens = token_map(origin.encoder_params.tables, self.encoder_params.tables)

        def renumbered(path: tuple, leaf: np.ndarray) -> np.ndarray:
            return leaf[tokens] if path[-1].key == "embedding" else leaf

        return jax.tree.map_with_path(renumbered, origin.params)
