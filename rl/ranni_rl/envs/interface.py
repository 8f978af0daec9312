"""What every environment of a task shares: its settings, its spaces, and judging a policy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import USUAL_EPISODE_STEPS
from ranni_datasets.util.settings import refuse_unused
from ranni_models.nn.observation import Observation
from ranni_models.observations.tables import HERO_CLOCK_STEPS
from ranni_models.policies.foreign import traceable
from ranni_rl.runs.config import TrainConfig
from ranni_rl.tasks.boss.config import SHAPERS
from ranni_rl.tasks.boss.run import TwinLike, open_twin
from ranni_rl.tasks.boss.task import BossTask

BOUND = 100.0  # Features are clipped to it. The built-in ones stay within a few units.
_TRAINING_KEYS = (*TrainConfig.model_fields, "init", "network", "test_fold")


@dataclass(frozen=True)
class Interface:
    run: BossTask
    flat: bool

    @classmethod
    def open(
        cls, task: str, twin: TwinLike, flat: bool, settings: Mapping[str, Any], live: bool = False
    ) -> Interface:
        for key in settings:
            if key in _TRAINING_KEYS or key.startswith((*SHAPERS, "include_")):
                raise RanniError(f"{key} is a setting of `rl train`, and not of an environment.")
        defaults = {"episode_steps": USUAL_EPISODE_STEPS} if task != "fight" else {}
        defaults |= {"live": True} if live else {"late_release_prob": 0}
        run = BossTask.open(open_twin(twin, task, **defaults | dict(settings)))
        refuse_unused(run.config.unused(settings, has_dataset=False))
        return cls(run, flat)

    @property
    def keys(self) -> tuple[str, ...]:
        return self.run.actions.chosen

    @property
    def action_space(self) -> spaces.Space:
        return spaces.Discrete(2) if len(self.keys) == 1 else spaces.MultiBinary(len(self.keys))

    @property
    def observation_space(self) -> spaces.Space:
        def space(example: np.ndarray) -> spaces.Space:
            if np.issubdtype(example.dtype, np.integer):
                return spaces.Discrete(self.run.encoder_params.tables.token_count)
            return spaces.Box(-BOUND, BOUND, example.shape)

        parts = jax.tree.map(space, self._example)
        return parts if self.flat else spaces.Dict(parts)

    def present(self, observation: Observation) -> Any:
        """One observation, as `observation_space` has it."""
        if not self.flat:
            return {
                name: x if name in observation.token_names else jnp.clip(x, -BOUND, BOUND)
                for name, x in observation.groups.items()
            }
        # A one-hot of the tokens would be over 1,000 wide, so each is split into what and when.
        starts = self._animation_starts
        animations = (observation.tokens[:, None] >= starts).sum(axis=1) - 1
        clocks = (observation.tokens - jnp.asarray(starts)[animations]) / HERO_CLOCK_STEPS
        playing = jax.nn.one_hot(animations, len(starts)).sum(axis=0)
        return jnp.clip(jnp.concatenate([observation.features, clocks, playing]), -BOUND, BOUND)

    def keys_of(self, action: Any, space: spaces.Space) -> np.ndarray:
        """An action of `space`, which may be a batch's, as [..., key] booleans."""
        values = np.asarray(action)
        numeric = values.dtype.kind in "biuf"
        if not numeric or values.shape != space.shape or (values != (values > 0)).any():
            raise RanniError(f"{action!r:.60} is not in {space!s:.60}.")
        return (values > 0)[..., None] if len(self.keys) == 1 else values > 0

    def with_policy(self, act: Callable, batched: bool = False) -> BossTask:
        traced = traceable(act, self._example, batched)

        def policy(observation: Observation) -> dict[str, Array]:
            action = jnp.ravel(jnp.asarray(traced(self.present(observation))))
            if len(action) != len(self.keys):
                raise RanniError(
                    f"The policy gave {len(action)} numbers. It must give one for each key: "
                    f"{', '.join(self.keys)}."
                )
            return dict(zip(self.keys, action, strict=True))

        return self.run.with_policy(policy)

    @cached_property
    def _animation_starts(self) -> np.ndarray:
        """The first token of each of the hero's states, and of each of the boss's moves."""
        moves = self.run.encoder_params.tables.first_token
        return np.append(np.arange(0, moves[0], HERO_CLOCK_STEPS), moves).astype(np.int32)

    @cached_property
    def _example(self) -> Any:
        shapes = jax.eval_shape(self.present, self.run.encoder.zeros(self.run.encoder_params))
        return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)


class Judgeable:
    interface: Interface

    def with_policy(self, act: Callable, *, batched: bool = False) -> BossTask:
        """A run for `evaluate`, `assess`, `predict` and `play`, whose policy is `act`.

        It maps this environment's observation to each key's probability, of which a Gymnasium
        action is a special case. If `batched`, both have a leading batch axis.
        """
        return self.interface.with_policy(act, batched)


def info_of(events: Mapping[str, Any]) -> dict[str, Any]:
    names = {"hits": "hit", "exits": "left_arena", "blows": "hit_boss", "deaths": "died"}
    return {name: events[event] > 0 for event, name in names.items() if event in events}


def to_numpy(tree: Any) -> Any:
    """Writable copies, with integers as wide as Gymnasium's `Discrete` has them."""
    return jax.tree.map(lambda x: np.array(x, np.int64 if x.dtype.kind == "i" else None), tree)


def refuse_options(options: Mapping[str, Any] | None) -> None:
    if options:
        raise RanniError(f"reset has no option {next(iter(options))!r}. Leave it out.")
