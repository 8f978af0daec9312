"""Reward shapers for dodging. Arrays are [time, environment]."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from ranni_features.windows import Windows
from ranni_models.nn.observation import Observation
from ranni_models.observations.actions import DODGE
from ranni_models.observations.groups import DODGE_HISTORY_STEPS
from ranni_models.observations.tables import token_translator
from ranni_models.rudder.decomposition import decomposition_loss, expected_return_to_go
from ranni_models.rudder.model import Rudder, fight_segments
from ranni_models.world.model import WorldModel
from ranni_rl.ppo.rollout import SHARD, Rollout
from ranni_rl.tasks.boss.run import BossRun

QUIET_STEPS = 5  # a press sooner than this after another starts no roll of its own
REFIT_UPDATES, REFIT_RATE = 5, 1e-4


def _dodge_keys(run: BossRun, rollout: Rollout) -> Array:
    """Whether the dodge key is down now, and was 1, 2, ... steps ago."""
    now = run.actions.to_keys(rollout.action)[..., DODGE, None]
    return jnp.concatenate([now, rollout.observation["dodge_history"] > 0], -1)


def _seen_by(model: WorldModel | Rudder, run: BossRun, rollout: Rollout) -> Observation:
    translate = token_translator(run.encoder_params.tables, model.tables)
    return translate(rollout.observation.select(model.card.observations))


class WindowShaper:
    """Rewards a lone tap near a strike's best step, on release. Holds and spam earn nothing."""

    name = "window"

    def __init__(self, windows: Windows, run: BossRun) -> None:
        self._run, tables, step_hz = run, run.encoder_params.tables, run.twin.step_hz
        reward = run.config.shaping("dodge_window_reward")
        lags = DODGE_HISTORY_STEPS - QUIET_STEPS
        self._rewards = np.zeros((tables.token_count, lags), np.float32)  # [token, steps ago - 1]
        for window in windows.table.iter_rows(named=True):
            (move,) = tables.move_of(np.array([window["boss_anim_id"]]))
            best = (window["roll_s"] - windows.profile.hero.press_to_roll_s) * step_hz
            spread = max(window["press_sd_steps"] * step_hz / windows.step_hz, 0.5)
            # No wider than the quiet that a tap needs, so a strike is rewarded at most once.
            for step in range(round(best) - QUIET_STEPS // 2, round(best) + QUIET_STEPS // 2 + 1):
                reward_step = max(
                    step + 1, 0
                )  # A tap in the move before is paid as this one begins.
                token, z = tables.first_token[move] + reward_step, (step - best) / spread
                if (
                    move
                    and abs(z) <= 2
                    and token <= tables.last_token[move]
                    and reward_step - step <= lags
                ):
                    self._rewards[token, reward_step - step - 1] = reward * np.exp(-z * z / 2)

    def init(self, num_envs: int) -> tuple:
        return ()

    def shape(self, state: tuple, rollout: Rollout, iteration: Array) -> tuple[tuple, Array]:
        keys = _dodge_keys(self._run, rollout)
        taps = [
            keys[..., lag]
            & ~keys[..., lag - 1]
            & ~keys[..., lag + 1 : lag + 1 + QUIET_STEPS].any(-1)
            for lag in range(1, self._rewards.shape[1] + 1)
        ]
        rewards = jnp.asarray(self._rewards)[rollout.observation["boss_move"]]
        return state, (rewards * jnp.stack(taps, axis=-1)).max(axis=-1)


class WorldShaper:
    """Penalises the predicted hit probability, and rewards a fresh press that lowers it."""

    name = "world"

    def __init__(self, model: WorldModel, run: BossRun) -> None:
        self._model, self._run = model, run
        self._setting = run.config.shaping

    def init(self, num_envs: int) -> Any:
        return self._model.initial_state(num_envs)

    def shape(self, state: Any, rollout: Rollout, iteration: Array) -> tuple[Any, Array]:
        state, both = self._model.predict_both_actions(
            state, _seen_by(self._model, self._run, rollout), rollout.first
        )
        without, with_press = jax.nn.sigmoid(both.hit_ahead)
        keys = _dodge_keys(self._run, rollout)
        fresh = keys[..., 0] & ~keys[..., 1 : 1 + QUIET_STEPS].any(-1)
        danger, benefit = jnp.where(fresh, with_press, without), without - with_press
        charged = danger * (danger > self._setting("world_model_danger_threshold"))
        paid = benefit * fresh * (benefit > self._setting("world_model_dodge_benefit_threshold"))
        penalty = self._setting("world_model_danger_penalty")
        bonus = self._setting("world_model_dodge_bonus")
        return state, penalty * charged + bonus * paid


class RudderShaper:
    """Potential-based shaping (Ng et al., 1999), by the return still expected of this attack.

    It moves reward earlier, and leaves the best policy unchanged.
    """

    name = "rudder"

    def __init__(self, model: Rudder, run: BossRun) -> None:
        self._model, self._run = model, run
        self._config, self._optimiser = run.config, optax.adam(REFIT_RATE)

    def init(self, num_envs: int) -> Any:
        fitted = self._model.params, self._optimiser.init(self._model.params)
        return fitted, self._model.network.initial_carry(num_envs), jnp.zeros(num_envs)

    def shape(self, state: Any, rollout: Rollout, iteration: Array) -> tuple[Any, Array]:
        (fitted, carry, last), config = state, self._config
        observation = _seen_by(self._model, self._run, rollout)
        pressed = _dodge_keys(self._run, rollout)[..., 0]
        segments = fight_segments(
            self._model.tables, observation, pressed, rollout.events["hits"] > 0
        )
        segments = segments._replace(begins=segments.begins | rollout.first)
        carry, rest = expected_return_to_go(self._model.network, fitted[0], carry, segments)
        rest *= ~rollout.terminated
        potential_change = (
            config.gamma * rest - jnp.concatenate([last[None], rest[:-1]]) * ~rollout.first
        )
        if config.rudder_update_freq:
            due = (iteration + 1) % config.rudder_update_freq == 0
            refit = partial(self._refit, segments, rollout.first | ~rollout.valid)
            fitted = jax.lax.fori_loop(
                0, REFIT_UPDATES * due, lambda _, fitted: refit(fitted), fitted
            )
        scale = -config.hit_penalty * config.shaping("rudder_credit_scale")
        return (fitted, carry, rest[-1]), scale * potential_change

    def _refit(self, segments: Any, breaks: Array, fitted: Any) -> Any:
        gradient = jax.grad(partial(decomposition_loss, self._model.network))(
            fitted[0], segments, breaks
        )
        updates, opt_state = self._optimiser.update(jax.lax.pmean(gradient, SHARD), fitted[1])
        return optax.apply_updates(fitted[0], updates), opt_state
