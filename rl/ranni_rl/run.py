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
from ranni_models.encoder import blank_memory, build_vocabulary, encode, token_count
from ranni_models.provenance import Provenance
from ranni_models.reading import Policy
from ranni_models.runtime import prepare_jax
from ranni_models.twin.tables import Twin
from ranni_rl.config import TrainConfig
from ranni_rl.network import ActorCritic
from ranni_rl.policy import dodge_policy

CARD = "run.json"
TWIN = "twin"
CHECKPOINT = "checkpoint.safetensors"
METRICS = "metrics.jsonl"
POLICY = "policy.safetensors"
REPORT = "report.html"


class RunCard(Document):
    format_version: Literal[1] = 1
    provenance: Provenance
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

    @cached_property
    def twin(self) -> Twin:
        return Twin.load(self.folder / TWIN)

    @cached_property
    def policy(self) -> Policy:
        if not self.finished:
            raise RanniError(
                f"{self.folder} is unfinished. `rl train --out {self.folder}` resumes it."
            )
        prepare_jax()
        vocabulary = build_vocabulary(self.twin)
        network = ActorCritic(self.card.config, 1, token_count(vocabulary))
        like = jax.eval_shape(
            lambda known: network.init(jax.random.key(0), encode(known, blank_memory())), vocabulary
        )
        return dodge_policy(network, vocabulary, load_tree(like, self.folder / POLICY))

    def metrics(self) -> list[dict[str, Any]]:
        """One entry for each rollout. A line that a kill cut short is left out."""
        path = self.folder / METRICS
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]


RunLike = Run | Path | str
