"""A run against a boss: its twin, what it observes, the keys that it presses, and its policy."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import Character, load_character
from ranni_datasets.revision import Revision
from ranni_datasets.selection import Selection
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note
from ranni_models.artifacts.folder import CARD_NAME, model_kind
from ranni_models.artifacts.provenance import Provenance
from ranni_models.cloning.model import Clone
from ranni_models.observations.actions import DODGE, FORWARD, KEYS, ActionSet
from ranni_models.observations.encoder import Encoder
from ranni_models.observations.groups import FORMAT_1_SPACES, SPACES
from ranni_models.observations.own_groups import add_group
from ranni_models.observations.tables import EncoderParams
from ranni_models.policies.foreign import traceable
from ranni_models.policies.policy import Policy, PolicyFunction
from ranni_models.runtime import prepare_jax
from ranni_models.twin.encoder_params import encoder_params
from ranni_models.twin.sim.fight import FightParams, fight_params
from ranni_models.twin.tables import SHIPPED_TWIN, Twin
from ranni_rl.ppo.config import NetworkConfig
from ranni_rl.ppo.distributions import MultiBernoulli
from ranni_rl.ppo.network import ActorCritic, Network
from ranni_rl.ppo.own_network import own_network
from ranni_rl.runs.campaign_record import best_run
from ranni_rl.runs.files import TWIN
from ranni_rl.runs.own_code import fingerprint, name_of, part_named
from ranni_rl.runs.registry import DEFAULT_TASK, task_class
from ranni_rl.runs.reuse import reused
from ranni_rl.runs.run import Run, RunCard
from ranni_rl.tasks.boss.config import BossConfig
from ranni_rl.tasks.boss.own_reward import OwnReward
from ranni_rl.tasks.boss.policy import greedy_policy

SHIPPED = "shipped"
TwinLike = Twin | Path | str | None


@dataclass(frozen=True)
class BossRun(Run[BossConfig]):
    DESCRIPTION = "a run against a boss"
    REFILLS_HP: ClassVar[bool] = True  # so that an episode is neither won nor lost
    LIVE_RULES: ClassVar[dict[str, Any]] = {}  # those of live play that the task changes

    clone: Clone | None = None  # plays in place of a trained network
    function: PolicyFunction | None = None  # likewise
    given_twin: Twin | None = field(default=None, compare=False)  # if there is no run's folder

    @classmethod
    def spaces(cls, task: str) -> tuple[tuple[str, ...], ActionSet]:
        """The groups and the keys of a new run."""
        return SPACES[task]

    @classmethod
    def fit_twin(cls, revision: Revision, config: BossConfig) -> Twin:
        from ranni_models.twin.fitting.train import train_twin  # Playing has no need of it.

        chosen = {"test_fold": config.test_fold, **config.included}
        return reused((revision.id, *chosen.values()), lambda: train_twin(revision, **chosen))

    @classmethod
    def load_twin(cls, twin: TwinLike) -> Twin:
        """From its folder, or from a run's or a clone's. By default it is the shipped one."""
        if isinstance(twin, Twin):
            return twin
        return Twin.load(SHIPPED_TWIN if twin in (None, SHIPPED) else twin_folder(Path(twin or "")))

    @classmethod
    def of_twin(cls, twin: TwinLike = None, **settings: Any) -> Self:
        """A task in a twin, with no policy yet."""
        config: Any = cls.CONFIG.parse(settings, "The settings")
        loaded = cls.load_twin(twin)
        card = new_card(config, loaded.card.provenance)
        return cls(
            Path(twin if isinstance(twin, Path | str) else "the twin"), card, given_twin=loaded
        )

    @classmethod
    def of_clone(cls, folder: Path) -> Self:
        """A clone can be judged, played and started from like a run."""
        clone = Clone.load(folder)
        provenance, task = clone.card.provenance, clone.card.task
        settings = {"task": task, "test_fold": provenance.test_fold, "character": "recorded"}
        return cls(folder, RunCard(provenance=provenance, config=cls.CONFIG(**settings)), clone)

    def with_policy(self, function: Callable, *, batched: bool = False) -> Self:
        example = self.encoder.zeros(self.encoder_params)
        return replace(self, clone=None, function=traceable(function, example, batched))

    def changed_inputs(self, keys: Collection[str]) -> list[str]:
        unused = self.finished and not {"network", "reward_function", "extra_observations"} & {
            *keys
        }
        changes = [
            f"other code for {x}" for x in self.card.own_code if not unused and self._edited(x)
        ]
        if (
            "twin" in keys
            and self.config.twin
            and not self.load_twin(self.config.twin).equals(self.twin)
        ):
            changes.append(f"the tables that {self.config.twin} had before it was edited")
        return changes

    def _edited(self, name: str) -> bool:
        return self.card.own_code.get(name) != fingerprint(part_named(name))

    def _own_part(self, name: str) -> Any:
        if self._edited(name):
            note(f"The code of {name} has changed since {self.folder} was trained with it.")
        return part_named(name)

    @property
    def finished(self) -> bool:
        return self.clone is not None or super().finished

    @property
    def holds_its_policy(self) -> bool:
        return self.function is None

    @property
    def learned_in_its_twin(self) -> bool:
        """And from nothing else, so that its config and revision are enough to repeat it."""
        config = self.config
        return not (self.clone or self.function or config.init or config.live or config.twin)

    @cached_property
    def twin(self) -> Twin:
        return self.given_twin or self.load_twin(self.folder / TWIN)

    @property
    def tap(self) -> Policy | None:
        """Times each release of dodge by the boss's own clock. Without it, the game is timed."""
        return None

    @property
    def roll_timer(self) -> tuple[Policy, Policy] | None:
        """Like `tap`, for a twin with no clocks: a policy that waits for it, and the timer."""
        return None

    @property
    def live_policies(self) -> tuple[Policy, ...]:
        """Each way that `rl play` may have played it, the usual one first."""
        return *(self.roll_timer or ())[:1], self.policy_without_frames

    @property
    def known_anim_ids(self) -> tuple[int, ...]:
        return tuple(self.twin.moves["boss_anim_id"].unique().sort())

    @property
    def assumed_abilities(self) -> list[dict[str, Any]]:
        """The range and the basis of each ability that its twin's scores rest on."""
        own = {name: span for name, span in self.character.abilities.items() if span != (1, 1)}
        return [
            *(x for x in self.twin.abilities.drop("samples").to_dicts() if x["name"] not in own),
            *({"name": k, "low": x[0], "high": x[1], "basis": "assumed"} for k, x in own.items()),
        ]

    def params_of(self, origin: BossRun) -> Any:
        """Those of a run with the same network, groups and keys; None if its tokens differ."""
        tables = self.encoder_params.tables, origin.encoder_params.tables
        return origin.params if all(map(np.array_equal, *tables, strict=True)) else None

    @property
    def character(self) -> Character:
        return self.card.character or load_character(self.config.character, self.provenance.boss)

    @cached_property
    def fight_params(self) -> FightParams:
        margins = self.config.soft_margin, self.config.hard_margin
        return fight_params(self.twin, self.character, *margins)

    @cached_property
    def encoder(self) -> Encoder:
        for name in self.config.extra_observations:
            add_group(name, self._own_part(name))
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
        config, token_count = self.config, self.encoder_params.tables.token_count
        if config.network:
            module = self._own_part(config.network)
            return own_network(module, distribution, token_count, config.initial_key_prob)
        # Only its own keys, so that runs which differ in others share their compiled policy.
        sizes = NetworkConfig(**config.model_dump(include={*NetworkConfig.model_fields}))
        return ActorCritic(distribution, sizes, token_count)

    @property
    def own_reward(self) -> OwnReward | None:
        name = self.config.reward_function
        return OwnReward(self._own_part(name), self.actions.chosen) if name else None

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
        if self.function:
            return Policy.from_function(
                self.function, self.encoder, self.encoder_params, self.actions
            )
        if self.given_twin:
            raise RanniError("A twin has no policy of its own. Give it one with with_policy.")
        return self.policy_with(self.params)

    def policy_with(self, params: Any) -> Policy:
        return greedy_policy(self.network, params, self.encoder, self.encoder_params, self.actions)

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
        return self.live_policies[0].dodge_probs(steps)


def open_twin(twin: TwinLike = None, task: str = DEFAULT_TASK, **settings: Any) -> BossRun:
    """A task in a twin, to give a policy with `with_policy`. `settings` are keys of `rl train`."""
    if task == "fight" and isinstance(twin, Path | str) and twin != SHIPPED:
        task = "spatial" if model_kind(twin_folder(Path(twin))) == "spatial-twin" else task
    if not issubclass(kind := task_class(task), BossRun):
        raise RanniError(f"The {task} task has no twin. Choose from {', '.join(SPACES)}.")
    if reward := settings.get("reward_function"):
        settings["reward_function"] = name_of(reward)
    if groups := settings.get("extra_observations"):
        settings["extra_observations"] = [name_of(group) for group in groups]
    return kind.of_twin(twin, **settings | {"task": task})


def twin_folder(folder: Path) -> Path:
    folder = best_run(folder)
    return folder / TWIN if (folder / TWIN / CARD_NAME).is_file() else folder


def new_card(config: BossConfig, provenance: Provenance, workspace: Workspace = None) -> RunCard:
    groups, actions = task_class(config.task).spaces(config.task)
    for name in config.extra_observations:
        add_group(name, part_named(name))
    return RunCard(
        provenance=provenance,
        config=config,
        character=load_character(config.character, provenance.boss, workspace),
        observations=tuple(dict.fromkeys((*groups, *config.extra_observations))),
        actions=actions.chosen,
        own_code={name: fingerprint(part_named(name)) for name in config.own_code},
    )
