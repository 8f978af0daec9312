"""Reward shapers. Each reads a finished rollout, so it works whatever environment played it.

Arrays are [time, environment]. A shaper's state is part of the learner's, and is checkpointed.
"""

from functools import partial
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from ranni_features.windows import Windows
from ranni_models.observations.encoder import (
    PRESS_HISTORY_STEPS,
    EncoderTables,
    move_of,
    recent_presses,
    token_count,
    translator,
)
from ranni_models.observations.groups import DODGE, without_scene
from ranni_models.rudder.decomposition import decomposition_loss, expected_rest
from ranni_models.rudder.model import Rudder, fight_segments
from ranni_models.world.model import WorldModel
from ranni_rl.ppo.rollout import SHARD, Rollout
from ranni_rl.runs.config import TrainConfig

QUIET_STEPS = 5  # a press sooner than this after another starts no roll of its own
REFIT_UPDATES, REFIT_RATE = 5, 1e-4


class Shaper(Protocol):
    @property
    def name(self) -> str: ...

    def start(self, environments: int) -> Any: ...

    def shape(self, state: Any, rollout: Rollout, iteration: Array) -> tuple[Any, Array]:
        """The next state, and what to add to each step's reward."""
        ...


def _keys(rollout: Rollout) -> Array:
    """Whether the key is down now, and was 1, 2, ... steps ago."""
    return jnp.concatenate([rollout.action[..., :1], recent_presses(rollout.observation) > 0], -1)


class WindowShaper:
    """Pays a lone tap near a strike's best step, on release. Holds and spam earn nothing."""

    name = "window"

    def __init__(
        self, windows: Windows, vocabulary: EncoderTables, step_hz: float, config: TrainConfig
    ) -> None:
        lags = PRESS_HISTORY_STEPS - QUIET_STEPS
        self._pay = np.zeros((token_count(vocabulary), lags), np.float32)  # [token, steps ago - 1]
        for window in windows.table.iter_rows(named=True):
            (move,) = move_of(vocabulary, np.array([window["boss_anim_id"]]))
            best = (window["roll_s"] - windows.profile.hero.press_to_roll_s) * step_hz
            spread = max(window["press_sd_steps"] * step_hz / windows.step_hz, 0.5)
            # No wider than the quiet that a tap needs, so a strike pays at most once.
            for step in range(round(best) - QUIET_STEPS // 2, round(best) + QUIET_STEPS // 2 + 1):
                paid_at = max(step + 1, 0)  # A tap in the move before is paid as this one begins.
                token, z = vocabulary.first_token[move] + paid_at, (step - best) / spread
                if (
                    move
                    and abs(z) <= 2
                    and token <= vocabulary.last_token[move]
                    and paid_at - step <= lags
                ):
                    self._pay[token, paid_at - step - 1] = config.shaping(
                        "dodge_window_reward"
                    ) * np.exp(-z * z / 2)

    def start(self, environments: int) -> tuple:
        return ()

    def shape(self, state: tuple, rollout: Rollout, iteration: Array) -> tuple[tuple, Array]:
        keys = _keys(rollout)
        taps = [
            keys[..., lag]
            & ~keys[..., lag - 1]
            & ~keys[..., lag + 1 : lag + 1 + QUIET_STEPS].any(-1)
            for lag in range(1, self._pay.shape[1] + 1)
        ]
        pay = jnp.asarray(self._pay)[rollout.observation.tokens[..., 0]]
        return state, (pay * jnp.stack(taps, axis=-1)).max(axis=-1)


class WorldShaper:
    """Charges for the danger that an action leaves, and pays a fresh press that lessens it."""

    name = "world"

    def __init__(self, model: WorldModel, vocabulary: EncoderTables, config: TrainConfig) -> None:
        self._model, self._translate = model, translator(vocabulary, model.vocabulary)
        self._setting = config.shaping

    def start(self, environments: int) -> Any:
        return self._model.initial_state(environments)

    def shape(self, state: Any, rollout: Rollout, iteration: Array) -> tuple[Any, Array]:
        state, both = self._model.either_action(
            state, self._translate(rollout.observation), rollout.first
        )
        without, with_press = jax.nn.sigmoid(both.hit_ahead)
        keys = _keys(rollout)
        fresh = keys[..., 0] & ~keys[..., 1 : 1 + QUIET_STEPS].any(-1)
        danger, benefit = jnp.where(fresh, with_press, without), without - with_press
        charged = danger * (danger > self._setting("world_model_danger_threshold"))
        paid = benefit * fresh * (benefit > self._setting("world_model_dodge_benefit_threshold"))
        penalty, bonus = map(
            self._setting, ("world_model_danger_penalty", "world_model_dodge_bonus")
        )
        return state, penalty * charged + bonus * paid


class RudderShaper:
    """Pays the change in the return still expected of this attack, and takes it back as it comes.

    That is a potential (Ng et al., 1999): it moves reward earlier, and favours no other policy.
    """

    name = "rudder"

    def __init__(self, model: Rudder, vocabulary: EncoderTables, config: TrainConfig) -> None:
        self._model, self._translate = model, translator(vocabulary, model.vocabulary)
        self._config, self._optimiser = config, optax.adam(REFIT_RATE)

    def start(self, environments: int) -> Any:
        fitted = self._model.weights, self._optimiser.init(self._model.weights)
        return fitted, self._model.network.initial_carry(environments), jnp.zeros(environments)

    def shape(self, state: Any, rollout: Rollout, iteration: Array) -> tuple[Any, Array]:
        (fitted, carry, last), config = state, self._config
        observation, pressed = self._translate(rollout.observation), rollout.action[..., 0]
        segments = fight_segments(
            self._model.vocabulary, observation, pressed, rollout.events["hits"] > 0
        )
        segments = segments._replace(begins=segments.begins | rollout.first)
        carry, rest = expected_rest(self._model.network, fitted[0], carry, segments)
        rest *= ~rollout.terminated
        change = config.gamma * rest - jnp.concatenate([last[None], rest[:-1]]) * ~rollout.first
        if config.rudder_update_freq:
            due = (iteration + 1) % config.rudder_update_freq == 0
            refit = partial(self._refit, segments, rollout.first | ~rollout.live)
            fitted = jax.lax.fori_loop(
                0, REFIT_UPDATES * due, lambda _, fitted: refit(fitted), fitted
            )
        return (fitted, carry, rest[-1]), -config.hit_penalty * config.shaping(
            "rudder_credit_scale"
        ) * change

    def _refit(self, segments: Any, breaks: Array, fitted: Any) -> Any:
        gradient = jax.grad(partial(decomposition_loss, self._model.network))(
            fitted[0], segments, breaks
        )
        change, moments = self._optimiser.update(jax.lax.pmean(gradient, SHARD), fitted[1])
        return optax.apply_updates(fitted[0], change), moments


class DodgeView:
    """Lets a shaper of the dodge task read a rollout of a task with more keys."""

    def __init__(self, shaper: Shaper) -> None:
        self.name, self.start, self._shaper = shaper.name, shaper.start, shaper

    def shape(self, state: Any, rollout: Rollout, iteration: Array) -> tuple[Any, Array]:
        seen, action = without_scene(rollout.observation), rollout.action[..., DODGE : DODGE + 1]
        return self._shaper.shape(
            state, rollout._replace(observation=seen, action=action), iteration
        )
