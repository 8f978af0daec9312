"""Scripted fighters: the baselines of the whole fight."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_features.runs import FREE
from ranni_models.observations.actions import ATTACK, DODGE, FORWARD, MOVE_ACTIONS
from ranni_models.observations.encoder import Encoder, EncoderState
from ranni_models.observations.geometry import distance_from_ramps
from ranni_models.observations.groups import FORECAST_SCALE
from ranni_models.observations.raw import RawObservation
from ranni_models.observations.tables import FORECAST_STEPS, EncoderParams
from ranni_models.policies.policy import Policy

WINDOW_S = (0.33, 0.45)  # before a strike, when a tap best covers it
QUIET_STEPS = 5
SWING_DISTANCE = 2.3
_ENCODER = Encoder(("strike_forecast", "dodge_history", "hero_state", "distance", "stamina"))


class _Script(NamedTuple):
    encoder_params: EncoderParams
    window: Any  # [steps ahead]
    roll_above: Any  # the probability of a strike in the window
    attack_below: Any  # the probability of one before the swing would be over
    spare_stamina: Any
    key_probs: Any  # of pressing each key anyway


def _step(script: _Script, state: EncoderState, raw: RawObservation) -> tuple[EncoderState, Array]:
    state, seen = _ENCODER(script.encoder_params, state, raw)
    strikes = seen["strike_forecast"] / FORECAST_SCALE
    rested = ~seen["dodge_history"][:QUIET_STEPS].any()
    rolls = ((strikes * script.window).sum() > script.roll_above) & rested
    opening = (strikes.sum() < script.attack_below) & (state["hero_state"].value == FREE)
    near = distance_from_ramps(seen["distance"]) < SWING_DISTANCE
    swings = opening & near & (seen["stamina"][0] >= script.spare_stamina) & ~raw.keys[ATTACK]
    return state, script.key_probs.at[DODGE].max(1.0 * rolls).at[ATTACK].max(1.0 * swings)


def fighter(
    params: EncoderParams,
    step_hz: float,
    *,
    roll_above: float = np.inf,
    attack_below: float = 0,
    spare_stamina: float = 0,
    key_prob: float = 0,
) -> Policy:
    """Runs at the boss. The twin's forecast of strikes gives it the windows and the openings."""
    ahead = np.arange(1, FORECAST_STEPS + 1)
    window = (round(WINDOW_S[0] * step_hz) <= ahead) & (ahead <= round(WINDOW_S[1] * step_hz))
    key_probs = float(key_prob) * MOVE_ACTIONS.mask
    key_probs[FORWARD] = 1 - key_prob
    numbers = (window, roll_above, attack_below, spare_stamina, key_probs)
    script = _Script(params, *(jnp.asarray(x, jnp.float32) for x in numbers))
    return Policy(_step, script, _ENCODER.initial_state)


def windows_and_openings(params: EncoderParams, step_hz: float, *, attacks: bool = True) -> Policy:
    return fighter(params, step_hz, roll_above=0.2, attack_below=0.3 * attacks, spare_stamina=0.3)
