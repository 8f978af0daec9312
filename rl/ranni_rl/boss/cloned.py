"""A clone, as a run: it can be judged, played and started from like one."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import open_dataset
from ranni_datasets.selection import Selection, all_episodes
from ranni_models.cloning.model import Clone
from ranni_models.observations.encoder import Observation
from ranni_models.observations.groups import (
    DODGE,
    GAUGES,
    KEYS,
    SCENE_COLUMNS,
    EncoderParams,
    Scene,
    encode_scenes,
)
from ranni_models.observations.raw import Policy, Reading
from ranni_rl.runs.config import TrainConfig
from ranni_rl.runs.run import Run, RunCard

LESSON_STEPS = 2**16


class ClonedRun(Run):
    @classmethod
    def of(cls, folder: Path) -> Self:
        card = Clone.load(folder).card
        config = TrainConfig(
            task=card.task, test_fold=card.provenance.test_fold, character="recorded"
        )
        return cls(folder, RunCard(provenance=card.provenance, config=config))

    @cached_property
    def clone(self) -> Clone:
        return Clone.load(self.folder)

    @property
    def finished(self) -> bool:
        return True

    @property
    def learned_in_its_twin(self) -> bool:
        return False

    @property
    def frame_size(self) -> tuple[int, int] | None:
        return self.clone.card.config.frame_size if self.clone.card.config.uses_frames else None

    @cached_property
    def pilot(self) -> Policy:
        return self.clone.pilot

    @property
    def pilot_in_twin(self) -> Policy:
        if self.frame_size:
            raise RanniError(
                f"{self.folder} needs frames, which the twin has none of. Score it with "
                f"`models eval {self.folder}`, or let it play with `rl play`."
            )
        return self.pilot

    @cached_property
    def policy(self) -> Policy:
        pilot = self.pilot_in_twin

        def act(parameters: Any, memory: Any, reading: Reading) -> tuple[Any, Any]:
            keys = jnp.zeros(len(KEYS), bool).at[DODGE].set(reading.pressed)
            memory, chances = pilot.act(
                parameters, memory, Scene(reading, jnp.full(len(GAUGES), np.nan), keys)
            )
            return memory, chances[DODGE]

        return pilot._replace(act=act)

    def dodge_chances(self, selection: Selection, steps: pl.DataFrame) -> np.ndarray:
        return self.clone.keys_down(selection, steps)[:, DODGE].astype(np.float64)

    def recorded_lesson(self, known: EncoderParams) -> tuple[Observation, np.ndarray]:
        """Scenes from its own recordings, and the keys that it would press in each."""
        every = all_episodes(open_dataset(self.provenance.reference, self.folder))
        fitted = every.only(self.provenance.fitted_episodes)
        steps = (lesson := fitted.sample(LESSON_STEPS)).steps(SCENE_COLUMNS)
        return encode_scenes(known, steps), self.clone.keys_down(lesson, steps)
