"""Scripted fighters: the baselines of the whole fight."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_features.runs import FREE
from ranni_models.observations.encoder import FORECAST_STEPS, boss_token
from ranni_models.observations.groups import (
    ATTACK,
    DODGE,
    FORWARD,
    GAUGES,
    KEYS,
    EncoderParams,
    Scene,
    SceneMemory,
    blank_scene_memory,
    remember_scene,
)
from ranni_models.observations.raw import Policy

WINDOW_S = (0.33, 0.45)  # before a strike, when a tap best covers it
QUIET_STEPS = 5
SWING_DISTANCE = 2.3


class _Script(NamedTuple):
    known: EncoderParams
    window: Any  # [steps ahead]
    roll_above: Any  # the chance of a strike in the window
    attack_below: Any  # the chance of one before the swing would be over
    spare_stamina: Any
    key_probs: Any  # of pressing each key anyway


def _act(script: _Script, memory: SceneMemory, scene: Scene) -> tuple[SceneMemory, Array]:
    memory = remember_scene(script.known, memory, scene)
    fight, vocabulary = memory.fight, script.known.vocabulary
    strikes = vocabulary.forecast[boss_token(vocabulary, fight)]
    rolls = ((strikes * script.window).sum() > script.roll_above) & (
        fight.presses % 2**QUIET_STEPS == 0
    )
    opening = (strikes.sum() < script.attack_below) & (fight.hero_state == FREE)
    able = memory.gauges[GAUGES.index("hero_stamina_frac")] >= script.spare_stamina
    swings = opening & able & (fight.distance < SWING_DISTANCE) & ~scene.keys[ATTACK]
    return memory, script.key_probs.at[DODGE].max(1.0 * rolls).at[ATTACK].max(1.0 * swings)


def fighter(
    known: EncoderParams,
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
    key_probs = np.full(len(KEYS), key_prob)
    key_probs[[FORWARD, ATTACK]] = 1 - key_prob, 0
    numbers = (window, roll_above, attack_below, spare_stamina, key_probs)
    script = _Script(known, *(jnp.asarray(x, jnp.float32) for x in numbers))
    return Policy(_act, script, blank_scene_memory())


def windows_and_openings(known: EncoderParams, step_hz: float, *, attacks: bool = True) -> Policy:
    return fighter(known, step_hz, roll_above=0.2, attack_below=0.3 * attacks, spare_stamina=0.3)
