"""A run against a boss: its twin, what it observes, the keys that it presses, and its policy."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Character, load_character
from ranni_datasets.selection import Selection
from ranni_models.cloning.model import Clone
from ranni_models.observations.actions import DODGE, FORWARD, KEYS, ActionSet
from ranni_models.observations.encoder import Encoder
from ranni_models.observations.groups import FORMAT_1_SPACES
from ranni_models.observations.tables import EncoderParams
from ranni_models.policies.policy import Policy, PolicyFunction
from ranni_models.runtime import prepare_jax
from ranni_models.twin.encoder_params import encoder_params
from ranni_models.twin.sim.fight import FightParams, fight_params
from ranni_models.twin.tables import Twin
from ranni_rl.ppo.distributions import MultiBernoulli
from ranni_rl.ppo.network import ActorCritic, Network
from ranni_rl.runs.files import TWIN
from ranni_rl.runs.run import Run, RunCard
from ranni_rl.tasks.boss.config import BossConfig
from ranni_rl.tasks.boss.policy import greedy_policy


@dataclass(frozen=True)
class BossRun(Run[BossConfig]):
    DESCRIPTION = "a run against a boss"
    REFILLS_HP: ClassVar[bool] = True  # so that an episode is neither won nor lost

    clone: Clone | None = None  # plays in place of a trained network
    function: PolicyFunction | None = None  # likewise

    @classmethod
    def of_clone(cls, folder: Path) -> Self:
        """A clone can be judged, played and started from like a run."""
        clone = Clone.load(folder)
        provenance, task = clone.card.provenance, clone.card.task
        settings = {"task": task, "test_fold": provenance.test_fold, "character": "recorded"}
        return cls(folder, RunCard(provenance=provenance, config=cls.CONFIG(**settings)), clone)

    def with_policy(self, function: PolicyFunction) -> Self:
        return replace(self, clone=None, function=function)

    @property
    def finished(self) -> bool:
        return self.clone is not None or super().finished

    @property
    def holds_its_policy(self) -> bool:
        return self.function is None

    @property
    def learned_in_its_twin(self) -> bool:
        """And from nothing else, so that its config and revision are enough to repeat it."""
        return not (self.clone or self.function or self.config.init or self.config.live)

    @cached_property
    def twin(self) -> Twin:
        return Twin.load(self.folder / TWIN)

    @property
    def character(self) -> Character:
        return self.card.character or load_character(self.config.character, self.provenance.boss)

    @cached_property
    def fight_params(self) -> FightParams:
        margins = self.config.soft_margin, self.config.hard_margin
        return fight_params(self.twin, self.character, *margins)

    @property
    def encoder(self) -> Encoder:
        return Encoder(self.card.observations or FORMAT_1_SPACES[self.config.task][0])

    @cached_property
    def encoder_params(self) -> EncoderParams:
        prepare_jax()
        return encoder_params(self.twin)

    @property
    def actions(self) -> ActionSet:
        chosen = self.card.actions
        return ActionSet(chosen) if chosen else FORMAT_1_SPACES[self.config.task][1]

    @cached_property
    def network(self) -> Network:
        chosen = self.actions.chosen
        forward = tuple(index for index, key in enumerate(chosen) if key == KEYS[FORWARD])
        distribution = MultiBernoulli(len(chosen), usually_down=forward)
        return ActorCritic(distribution, self.config, self.encoder_params.tables.token_count)

    @cached_property
    def params(self) -> Any:
        return self.load_params(self.network, self.encoder.zeros(self.encoder_params))

    @property
    def frame_size(self) -> tuple[int, int] | None:
        """Of the frames that its policy needs, if it does."""
        config = self.clone and self.clone.card.config
        return config.frame_size if config and config.uses_frames else None

    @cached_property
    def policy(self) -> Policy:
        if self.clone:
            return self.clone.policy
        inputs = self.encoder, self.encoder_params, self.actions
        if self.function:
            return Policy.from_function(self.function, *inputs)
        return greedy_policy(self.network, self.params, *inputs)

    @property
    def policy_without_frames(self) -> Policy:
        if self.frame_size:
            raise RanniError(
                f"{self.folder} needs frames, which the twin has none of. Score it with "
                f"`models eval {self.folder}`, or let it play with `rl play`."
            )
        return self.policy

    def dodge_probs(self, selection: Selection, steps: pl.DataFrame) -> np.ndarray:
        """On each recorded row, as it would act live. `steps` has `RAW_COLUMNS`."""
        if self.clone:  # It may need the rows' video.
            return self.clone.keys_down(selection, steps)[:, DODGE].astype(np.float64)
        return self.policy.dodge_probs(steps)
