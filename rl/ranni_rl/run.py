"""A run's folder: what it was trained on, its twin, its checkpoint, metrics and policy."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import jax

from ranni_datasets.errors import RanniError
from ranni_datasets.files import Document
from ranni_models.checkpoint import load_tree
from ranni_models.encoder import Observation, blank_memory, build_vocabulary, encode, token_count
from ranni_models.provenance import Provenance
from ranni_models.reading import Policy
from ranni_models.runtime import prepare_jax
from ranni_models.twin.tables import Twin
from ranni_rl.config import TrainConfig
from ranni_rl.heads import Keys
from ranni_rl.network import ActorCritic
from ranni_rl.policy import dodge_policy

CARD = "run.json"
TWIN = "twin"
CHECKPOINT = "checkpoint.safetensors"
INITIAL = "initial.safetensors"
METRICS = "metrics.jsonl"
POLICY = "policy.safetensors"
REPORT = "report.html"


class RunCard(Document):
    format_version: Literal[1] = 1
    provenance: Provenance | None  # only the tasks with a twin learn from recordings
    config: TrainConfig


@dataclass(frozen=True)
class Run:
    folder: Path
    card: RunCard

    @classmethod
    def open(cls, run: Self | Path | str) -> Self:
        if not isinstance(run, Path | str):
            return run
        if not (Path(run) / CARD).is_file():
            raise RanniError(f"{run} holds no run. Make one with `rl train --out {run}`.")
        return cls(Path(run), RunCard.load(Path(run) / CARD))

    @property
    def finished(self) -> bool:
        return (self.folder / POLICY).is_file()

    @property
    def provenance(self) -> Provenance:
        if self.card.provenance is None:
            raise RanniError(
                f"{self.folder} learned the {self.card.config.task} task, and knows no boss."
            )
        return self.card.provenance

    @cached_property
    def twin(self) -> Twin:
        return Twin.load(self.folder / TWIN)

    def weights(self, network: ActorCritic, observation: Observation) -> Any:
        """`observation` is any one that the network could be given."""
        if not self.finished:
            raise RanniError(
                f"{self.folder} is unfinished. `rl train --out {self.folder}` resumes it."
            )
        like = jax.eval_shape(network.blank_weights, jax.random.key(0), observation)
        return load_tree(like, self.folder / POLICY)

    @cached_property
    def policy(self) -> Policy:
        prepare_jax()
        vocabulary = build_vocabulary(self.twin)
        network = ActorCritic(self.card.config, Keys(1), token_count(vocabulary))
        observation = jax.eval_shape(encode, vocabulary, blank_memory())
        return dodge_policy(network, vocabulary, self.weights(network, observation))

    def metrics(self) -> list[dict[str, Any]]:
        """One entry for each rollout. A line that a kill cut short is left out."""
        path = self.folder / METRICS
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]


RunLike = Run | Path | str
