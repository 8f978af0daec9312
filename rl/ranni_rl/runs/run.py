"""A run's folder: what it was trained on, its twin, its checkpoint, metrics and policy."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Character, load_character
from ranni_datasets.selection import Selection
from ranni_datasets.util.files import Document, format_version, read_json_lines
from ranni_models.artifacts.checkpoint import load_tree
from ranni_models.artifacts.folder import CARD_NAME, model_kind
from ranni_models.artifacts.provenance import Provenance
from ranni_models.observations.encoder import Observation, token_count
from ranni_models.observations.groups import (
    DODGE,
    EncoderParams,
    blank_scene_memory,
    encode_scene,
    holding_forward,
    recorded_scenes,
    without_scene,
)
from ranni_models.observations.raw import Policy, replay
from ranni_models.runtime import prepare_jax
from ranni_models.twin.sim.fight import FightParams, encoder_params, fight_params
from ranni_models.twin.tables import Twin
from ranni_rl.ppo.network import ActorCritic
from ranni_rl.runs.config import TrainConfig
from ranni_rl.runs.random_check import RANDOM_CHECK, RandomCheck
from ranni_rl.tasks.boss.policy import HEADS, dodge_policy, fight_pilot

CARD = "run.json"
TWIN = "twin"
CHECKPOINT = "checkpoint.safetensors"
INITIAL = "initial.safetensors"
METRICS = "metrics.jsonl"
POLICY = "policy.safetensors"
REPORT = "report.html"


class RunCard(Document):
    format_version: int = format_version(1)
    provenance: Provenance | None  # only the tasks with a twin learn from recordings
    config: TrainConfig
    character: Character | None = None  # what the config's preset stood for


@dataclass(frozen=True)
class Run:
    folder: Path
    card: RunCard

    @classmethod
    def open(cls, run: "RunLike") -> "Run":
        """A clone's folder opens as a run too."""
        if isinstance(run, Run):
            return run
        if (Path(run) / CARD_NAME).is_file() and model_kind(run) == "clone":
            from ranni_rl.boss.cloned import ClonedRun

            return ClonedRun.of(Path(run))
        if not (Path(run) / CARD).is_file():
            raise RanniError(_why_no_run(Path(run)))
        return cls(Path(run), RunCard.load(Path(run) / CARD))

    @property
    def finished(self) -> bool:
        return (self.folder / POLICY).is_file()

    @property
    def learned_in_its_twin(self) -> bool:
        """And from nothing else, so that its config and revision are enough to repeat it."""
        return not (self.card.config.init or self.card.config.live)

    @property
    def provenance(self) -> Provenance:
        if self.card.provenance is None:
            task = self.card.config.task
            cure = "Play it with `rl udp-play`" if task == "udp" else "Judge it with `rl eval`"
            raise RanniError(f"{self.folder} learned the {task} task, and knows no boss. {cure}.")
        return self.card.provenance

    @cached_property
    def twin(self) -> Twin:
        _ = self.provenance  # says so if the task has no twin
        return Twin.load(self.folder / TWIN)

    def weights(self, network: ActorCritic, observation: Observation) -> Any:
        """`observation` is any one that the network could be given."""
        if not self.finished:
            raise RanniError(
                f"{self.folder} is unfinished. `rl train --out {self.folder}` resumes it."
            )
        like = jax.eval_shape(network.init_params, jax.random.key(0), observation)
        cure = f"Restore it, or remove it and train again with `rl train --out {self.folder}`"
        return load_tree(like, self.folder / POLICY, cure)

    def load_own(self, like: Any, name: str) -> Any:
        """Arrays that the run cannot make again without starting afresh."""
        cure = "Restore it, or start afresh by adding --force to the run's `rl train`"
        return load_tree(like, self.folder / name, cure)

    @property
    def random_check(self) -> RandomCheck | None:
        """How the finished policy did beside random play, if that is known."""
        path = self.folder / RANDOM_CHECK
        with suppress(FileNotFoundError, RanniError):  # `rl train` makes it again.
            return RandomCheck.load(path)
        return None

    @cached_property
    def encoder_params(self) -> EncoderParams:
        prepare_jax()
        return encoder_params(self.twin)

    @property
    def character(self) -> Character:
        return self.card.character or load_character(
            self.card.config.character, self.provenance.boss
        )

    @property
    def frame_size(self) -> tuple[int, int] | None:
        """Of the frame that its pilot takes beside each scene, if it does."""
        return None

    @property
    def pilot_in_twin(self) -> Policy:
        return self.pilot

    @cached_property
    def fight_params(self) -> FightParams:
        config = self.card.config
        return fight_params(self.twin, self.character, config.soft_margin, config.hard_margin)

    @cached_property
    def network(self) -> ActorCritic:
        tokens = token_count(self.encoder_params.vocabulary)
        return ActorCritic(self.card.config, HEADS[self.card.config.task], tokens)

    @cached_property
    def blank_observation(self) -> Observation:
        shapes = jax.eval_shape(encode_scene, self.encoder_params, blank_scene_memory())
        return self.seen(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes))

    def seen(self, observation: Observation) -> Observation:
        """The part of an encoded scene that this run's network takes."""
        return without_scene(observation) if self.card.config.task == "dodge" else observation

    @cached_property
    def policy(self) -> Policy:
        """Of a dodge run."""
        weights = self.weights(self.network, self.blank_observation)
        return dodge_policy(self.network, self.encoder_params.vocabulary, weights)

    @cached_property
    def pilot(self) -> Policy:
        if self.card.config.task == "dodge":
            return holding_forward(self.policy)
        weights = self.weights(self.network, self.blank_observation)
        return fight_pilot(self.network, self.encoder_params, weights)

    def dodge_chances(self, selection: Selection, steps: pl.DataFrame) -> np.ndarray:
        """On each recorded row, as it would act live. `steps` has `SCENE_COLUMNS`."""
        return replay(self.pilot, steps, recorded_scenes)[:, DODGE].astype(np.float64)

    def metrics(self) -> list[dict[str, Any]]:
        """One entry for each rollout."""
        return read_json_lines(self.folder / METRICS)


RunLike = Run | Path | str


def _why_no_run(folder: Path) -> str:
    if (folder / CARD_NAME).is_file():
        return f"{folder} holds a {model_kind(folder)} model. Judge it with: models eval {folder}"
    if any(folder.glob("fitness-*")) or (folder / "evolution.json").exists():
        return f"{folder} holds an evolution. `rl evolve` scores it, and `rl replay` shows it."
    if inner := sorted(folder.glob(f"*/{CARD}")):
        return f"{folder} is a folder of runs. Name one of them, such as {inner[0].parent}."
    return f"{folder} holds no run. Make one with `rl train --out {folder}`."
