"""The training settings that every task has. Each task's config is a subclass."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import Field, PositiveInt, model_validator

from ranni_datasets.errors import RanniError
from ranni_datasets.util.settings import Needs, changed_keys, describe_unused, unused_keys
from ranni_rl.ppo.config import TUNABLE_KEYS, NetworkConfig, PpoConfig
from ranni_rl.runs.registry import DEFAULT_TASK, TASKS, task_class


class Training(NamedTuple):
    """What decides whether a key has an effect."""

    config: Any
    has_dataset: bool = True
    records: bool = True  # stores the steps that it plays


class TrainConfig(NetworkConfig, PpoConfig):
    """`TrainConfig(task=...)` and `TrainConfig.parse` give that task's subclass."""

    INPUT_KEYS: ClassVar[tuple[str, ...]] = ()  # that name files or folders to read
    NEEDS: ClassVar[tuple[Needs, ...]] = (
        Needs("anneal_ent", "an ent_coef above 0", lambda x: x.config.ent_coef),
        Needs("gae_lambda", "a gamma above 0", lambda x: x.config.gamma),
        Needs("clip_vloss", "a vf_coef above 0", lambda x: x.config.vf_coef),
        Needs("mixed_precision", "two hidden layers", lambda x: len(x.config.hidden_sizes) > 1),
        Needs("sequence_steps", "lstm_sizes", lambda x: x.config.may_be_recurrent),
    )

    task: str = Field(
        default=DEFAULT_TASK, description="What to learn. Each task has its own keys and defaults"
    )
    live: bool = Field(
        default=False, description="Learn in the game and not the twin; --host sets it"
    )
    save_freq: PositiveInt = Field(default=10, description="Rollouts between checkpoints")

    def __new__(cls, /, **settings: Any) -> Self:
        return super().__new__(cls._for_task(settings))

    @classmethod
    def parse(cls, content: Any, origin: object) -> Self:
        settings = content
        if isinstance(content, bytes):
            with suppress(ValueError):  # The parse below names the fault.
                settings = json.loads(content)
        try:
            own = cls._for_task(settings if isinstance(settings, Mapping) else {})
        except RanniError as error:
            raise RanniError(f"{origin}: {error}") from error
        return super(TrainConfig, own).parse(content, origin)

    @classmethod
    def presets(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The task's own defaults, some of which depend on other keys."""
        return {}

    @property
    def in_real_time(self) -> bool:
        return self.live

    @property
    def may_be_recurrent(self) -> bool:
        return bool(self.lstm_sizes)

    @property
    def tunable_keys(self) -> tuple[str, ...]:
        """Those that a sweep can change without compiling again. With none, not even the seed."""
        return () if self.in_real_time else TUNABLE_KEYS

    def changed(self, settings: Mapping[str, Any]) -> TrainConfig:
        kept = self.model_dump() if settings.get("task", self.task) == self.task else {}
        return TrainConfig.parse(kept | dict(settings), "The config")

    def unused(
        self, keys: Iterable[str] | None = None, *, has_dataset: bool = True, records: bool = True
    ) -> dict[str, str]:
        """Of `keys`, or of all that differ from their defaults, those that would change nothing."""
        if keys is None:
            defaults = self.model_construct().model_dump() | self.presets(dict(self))
            keys = changed_keys(self.model_dump(), defaults)
        return unused_keys(keys, self.NEEDS, Training(self, has_dataset, records))

    @classmethod
    def _for_task(cls, settings: Mapping[str, Any]) -> type[Self]:
        return task_class(settings.get("task", DEFAULT_TASK)).CONFIG if cls is TrainConfig else cls

    @model_validator(mode="before")
    @classmethod
    def _fill_presets(cls, settings: Any) -> Any:
        if not isinstance(settings, dict):
            return settings
        others = {key: value for key, value in settings.items() if key not in cls.model_fields}
        idle = _keys_of_other_tasks(others) if others else ()
        return cls.presets(settings) | {k: v for k, v in settings.items() if k not in idle}

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        self.sample_count(recurrent=bool(self.lstm_sizes))
        if self.in_real_time and self.num_envs != 1:
            raise ValueError("a live game is one environment, so num_envs must be 1")
        return self


def _keys_of_other_tasks(settings: Mapping[str, Any]) -> set[str]:
    """Those at their defaults. One that is changed is refused, as it would have no effect."""
    defaults = {name: task_class(name).CONFIG.model_construct().model_dump() for name in TASKS}
    owners = {key: [name for name in TASKS if key in defaults[name]] for key in settings}
    if changed := {
        key: f"the {' or '.join(names)} task"
        for key, names in owners.items()
        if names and changed_keys({key: settings[key]}, defaults[names[0]])
    }:
        raise ValueError(describe_unused(changed))
    return {key for key, names in owners.items() if names}
