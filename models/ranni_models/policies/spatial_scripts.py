"""Scripted fighters for the spatial twin: its baselines."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.observations.actions import ATTACK, DODGE, FORWARD, KEYS, USE_ITEM
from ranni_models.observations.encoder import Encoder, EncoderState
from ranni_models.observations.raw import RawObservation
from ranni_models.observations.spatial_tables import FREE, Threat, tick
from ranni_models.observations.tables import EncoderParams
from ranni_models.policies.policy import Policy

ROLL_AHEAD_S = (0.25, 0.42)  # before a strike, when a tap covers it
SWING_S, FLASK_S = 1.2, 2.1  # the openings that they need
SWING_DISTANCE = 3
_ENCODER = Encoder(("timed_move", "timed_action"))


def _step(script: tuple, state: EncoderState, raw: RawObservation) -> tuple[EncoderState, Array]:
    params, careful, attacks = script
    state, tables = _ENCODER.update(params, state, raw), params.tables
    boss, hero = state["boss_clock"], state["hero_clock"]
    now = boss.index, tick(boss.time_s, tables.outlook.shape[1])
    threat, quiet_s = Threat(*tables.threats[now][: len(Threat._fields)]), tables.outlook[now][0]
    ahead_s = threat.start_s + threat.s_per_m * raw.dist_to_boss - boss.time_s
    rolls = careful & (ROLL_AHEAD_S[0] < ahead_s) & (ahead_s < ROLL_AHEAD_S[1])
    opening = (quiet_s > SWING_S) & (hero.clock.index == FREE) & (raw.hero_stamina_frac > 0.3)
    swings = (opening | ~careful) & (raw.dist_to_boss < SWING_DISTANCE)
    drinks = (raw.hero_hp_frac < 0.5) & (hero.flasks_drunk < tables.flasks) & (quiet_s > FLASK_S)
    taps = jnp.stack([rolls, swings & attacks & ~drinks, drinks & careful])
    tapped = np.array([DODGE, ATTACK, USE_ITEM])
    return state, jnp.zeros(len(KEYS)).at[FORWARD].set(1).at[tapped].set(taps & ~raw.keys[tapped])


def spatial_fighter(params: EncoderParams, *, rolls: bool, attacks: bool = True) -> Policy:
    """Runs at the boss and swings. One that `rolls` also waits for openings, and drinks."""
    return Policy(_step, (params, np.bool_(rolls), np.bool_(attacks)), _ENCODER.initial_state)
