"""A run's folder and card. Each task subclasses `Run` with how it trains and is judged."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from pydantic import SerializeAsAny, ValidationInfo, field_validator

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Character
from ranni_datasets.revision import Revision
from ranni_datasets.storage.store import Workspace
from ranni_datasets.util.files import Document, format_version, read_json, read_json_lines
from ranni_models.artifacts.checkpoint import load_tree
from ranni_models.artifacts.folder import CARD_NAME, MAX_CARD_BYTES, model_kind
from ranni_models.artifacts.provenance import Provenance
from ranni_models.nn.observation import Observation
from ranni_rl.ppo.learner import Ppo
from ranni_rl.ppo.network import Network
from ranni_rl.runs.campaign_record import best_run
from ranni_rl.runs.config import TrainConfig
from ranni_rl.runs.files import CARD, METRICS, POLICY, RANDOM_CHECK
from ranni_rl.runs.random_check import RandomCheck
from ranni_rl.runs.registry import DEFAULT_TASK, task_class

Dataset = str | Revision | None


class RunCard(Document):
    format_version: int = format_version(2)
    provenance: Provenance | None  # only the tasks with a twin learn from recordings
    config: SerializeAsAny[TrainConfig]
    character: Character | None = None  # what the config's preset stood for
    observations: tuple[str, ...] | None = None  # groups; format version 1 records none
    actions: tuple[str, ...] | None = None
    own_code: dict[str, str] = {}  # the fingerprint of each of the user's parts

    @field_validator("config", mode="before")
    @classmethod
    def _parse_for_its_task(cls, config: Any, info: ValidationInfo) -> Any:
        if not isinstance(config, dict) or "format_version" not in info.data:
            return config
        own = task_class(config.get("task")).CONFIG
        if info.data["format_version"] == 1:  # It spells out every task's keys.
            config = {key: value for key, value in config.items() if key in own.model_fields}
        return own.model_validate(config)


class Connection(NamedTuple):
    """Where the live game is, if there is one. It is no part of a run, which may move."""

    host: str | None = None
    record: str | None = None  # the dataset that its steps are stored in
    setup: Any = None  # for Elden Ring, a `ranni_ingest.Setup` in place of the default
    workspace: Workspace = None


class Assessment(Protocol):
    def model_dump(self) -> dict[str, Any]: ...

    def print(self) -> None: ...


@dataclass(frozen=True)
class Run[Config: TrainConfig]:
    CONFIG: ClassVar[type[TrainConfig]]
    DESCRIPTION: ClassVar[str] = "any run"  # of the runs that `open` takes

    folder: Path
    card: RunCard

    @classmethod
    def open(cls, run: RunLike) -> Self:
        """The run as its task's class, which must be this one or a subclass.

        A clone opens too, and a campaign as its best run. A function is a dodging policy in the
        shipped twin.
        """
        opened: Any = run
        if callable(run):
            opened = task_class(DEFAULT_TASK).of_twin().with_policy(run)
        elif not isinstance(run, Run):
            opened = _open_folder(Path(run))
        if not isinstance(opened, cls):
            raise RanniError(
                f"{opened.folder} learned the {opened.config.task} task, and this needs "
                f"{cls.DESCRIPTION}. `rl eval` judges any run."
            )
        return opened

    @property
    def config(self) -> Config:
        config: Any = self.card.config
        return config

    @property
    def finished(self) -> bool:
        return (self.folder / POLICY).is_file()

    @property
    def holds_its_policy(self) -> bool:
        """If not, its folder keeps no report or verdict of it."""
        return True

    @property
    def provenance(self) -> Provenance:
        if self.card.provenance is None:
            raise RanniError(f"{self.folder} learned the {self.config.task} task from no dataset.")
        return self.card.provenance

    def load_params(self, network: Network, observation: Observation) -> Any:
        """`observation` is any one that the network could be given."""
        if not self.finished:
            raise RanniError(
                f"{self.folder} is unfinished. `rl train --out {self.folder}` resumes it."
            )
        like = network.param_shapes(observation)
        cure = f"Restore it, or remove it and train again with `rl train --out {self.folder}`"
        return load_tree(like, self.folder / POLICY, cure)

    def load_own(self, like: Any, name: str) -> Any:
        """Load arrays from the run's folder that only starting afresh could replace."""
        cure = "Restore it, or start afresh by adding --force to the run's `rl train`"
        return load_tree(like, self.folder / name, cure)

    @property
    def random_check(self) -> RandomCheck | None:
        """How the finished policy did beside random play, if that is known."""
        path = self.folder / RANDOM_CHECK
        with suppress(FileNotFoundError, RanniError):  # `rl train` makes it again.
            return RandomCheck.load(path)
        return None

    def metrics(self) -> list[dict[str, Any]]:
        """One entry for each rollout."""
        return read_json_lines(self.folder / METRICS)

    # What follows is each task's to define.

    @classmethod
    def task_for(
        cls, dataset: Dataset, settings: dict[str, Any], workspace: Workspace
    ) -> str | None:
        """Another task that does the same job better with these recordings, if there is one."""
        return None

    @classmethod
    def connect(
        cls, config: Config, dataset: Dataset, connection: Connection
    ) -> tuple[Dataset, Connection]:
        """Check what a training is given, and return the dataset to read and the game to play."""
        if connection.record and not config.live:
            raise RanniError("--record stores live steps, so it needs --host.")
        return dataset, connection

    @classmethod
    def prepare(
        cls, out: Path, dataset: Dataset, config: Config, workspace: Workspace
    ) -> tuple[Self, Callable[[], None]]:
        """A new run, and a function that fills its folder. Inputs are checked first."""
        if dataset is not None:
            raise RanniError(f"The {config.task} task reads no dataset. Leave out --dataset.")
        return cls(out, RunCard(provenance=None, config=config)), lambda: None

    def changed_inputs(self, keys: Collection[str]) -> list[str]:
        """How what these keys name has changed since the run began, which forbids resuming it."""
        return []

    def with_policy(self, function: Callable, *, batched: bool = False) -> Self:
        """The same twin, observations and keys, played by your own function."""
        raise RanniError(f"{self.folder} is not a run against a boss, which with_policy needs.")

    def open_learner(self, connection: Connection) -> AbstractContextManager[Ppo]:
        raise NotImplementedError

    def describe(self, metrics: dict[str, float]) -> str:
        """A few words for the progress bar."""
        raise NotImplementedError

    def assess(self, seed: int) -> Assessment:
        """Judge the policy in its simulator, beside baselines, and write its report."""
        raise NotImplementedError

    def evaluate(
        self, dataset: Dataset, *, cross_validate: bool, world_model: bool, seed: int
    ) -> Assessment | None:
        """Judge the policy on recordings, or give None if they cannot."""
        if dataset or cross_validate:
            raise RanniError(
                f"Recordings cannot judge the {self.config.task} task. "
                "Leave out --dataset and --cross-validate."
            )
        return None

    def compile_check(self) -> None:
        """Runs beside training, so that `check_against_random` need not wait for a compiler."""

    def check_against_random(self) -> RandomCheck | None:
        """A quick test of a finished policy, or None where there is too little to go on."""
        raise NotImplementedError


RunLike = Run | Path | str | Callable


def _open_folder(folder: Path) -> Run:
    folder = best_run(folder)
    if (folder / CARD_NAME).is_file() and model_kind(folder) == "clone":
        return task_class(read_json(folder / CARD_NAME, MAX_CARD_BYTES).get("task")).of_clone(
            folder
        )
    if not (folder / CARD).is_file():
        raise RanniError(_why_no_run(folder))
    card = RunCard.load(folder / CARD)
    return task_class(card.config.task)(folder, card)


def _why_no_run(folder: Path) -> str:
    if (folder / CARD_NAME).is_file():
        return f"{folder} holds a {model_kind(folder)} model. Judge it with: models eval {folder}"
    if any(folder.glob("fitness-*")) or (folder / "evolution.json").exists():
        return f"{folder} holds an evolution. `rl evolve` scores it, and `rl replay` shows it."
    if inner := sorted(folder.glob(f"*/{CARD}")):
        return f"{folder} is a folder of runs. Name one of them, such as {inner[0].parent}."
    return f"{folder} holds no run. Make one with `rl train --out {folder}`."
