"""From a spatial twin to what the observation encoder looks up."""

import numpy as np
from scipy.special import softmax

from ranni_datasets.game.profile import ID_PREFIX
from ranni_models.observations.spatial_tables import FLASK, TICK_S, SpatialTables, Threat
from ranni_models.observations.tables import EncoderParams
from ranni_models.twin.spatial.params import NEVER_S, SpatialParams
from ranni_models.twin.spatial.stored import SpatialTwin

LIKELY = 0.05  # A next move is feared if it has this probability at close range.


def spatial_encoder_params(twin: SpatialTwin) -> EncoderParams:
    params, card = twin.params, twin.card
    times_s = TICK_S * np.arange(params.boss.motion.shape[2])
    moves = range(len(params.boss.anim_ids))
    tables = SpatialTables(
        step_s=params.step_s,
        anim_ids=params.boss.anim_ids,
        flinch_ranges=np.array(card.flinch_anim_ids, np.int32).reshape(-1, 2) % ID_PREFIX,
        hero_ranges=np.array(card.hero_ranges, np.int32),
        threats=np.array([_threats(params, move, times_s) for move in moves], np.float32),
        outlook=np.array([_outlook(params, move, times_s) for move in moves], np.float32),
        roll_s=params.hero.roll_s,
        iframes_s=params.hero.iframes_s.mean(axis=0),
        heal_s=params.hero.effect_s[FLASK],
        flasks=params.hero.flasks,
        flask_hp_frac=params.hero.flask_hp / params.hero.hp,
    )
    return EncoderParams(tables, params.arena)


def _strikes_of(params: SpatialParams, move: int) -> np.ndarray:
    """The last is the one that never starts."""
    first = [*params.strikes.first, len(params.strikes.start_s)]
    return np.arange(first[move], first[move + 1])


def _threats(params: SpatialParams, move: int, times_s: np.ndarray) -> np.ndarray:
    strikes, own = params.strikes, _strikes_of(params, move)
    end_s, reach = strikes.end_s.mean(axis=0), strikes.range.mean(axis=0)
    over_s = np.maximum.accumulate((end_s + strikes.s_per_m * np.minimum(reach, 10))[own])
    advanced = params.boss.motion[:, move, :, 0].mean(axis=0).cumsum() * TICK_S / params.step_s
    threats = []
    for later in range(2):
        index = own[np.minimum(over_s.searchsorted(times_s) + later, len(own) - 1)]
        ahead_s = np.maximum(strikes.start_s[index], times_s)
        threats += Threat(
            strikes.start_s[index],
            end_s[index],
            strikes.s_per_m[index],
            reach[index],
            strikes.half_arc.mean(axis=0).clip(max=np.pi)[index],
            np.angle(np.exp(1j * strikes.centre).mean(axis=0))[index],
            strikes.damage[index] / params.hero.hp,
            np.interp(ahead_s, times_s, advanced) - advanced,
            strikes.press_s[index],
        )
    return np.stack(threats, axis=-1)


def _outlook(params: SpatialParams, move: int, times_s: np.ndarray) -> np.ndarray:
    choices, strikes = params.choices, params.strikes
    decisions = np.arange(*[*choices.upcoming, len(choices.time_s)][move : move + 2])
    close_and_ready = choices.distance[:, move, 1] + choices.cooldown.sum(axis=1)
    probs = softmax((choices.base[:, decisions] + close_and_ready[:, None]).mean(axis=0), axis=-1)
    soonest_s = np.where(probs > LIKELY, strikes.start_s[strikes.first], NEVER_S).min(axis=1)
    decided_s, own_s = choices.time_s[decisions], strikes.start_s[_strikes_of(params, move)]
    until_s = np.concatenate([own_s, decided_s])
    until_s[-1] = np.inf  # A flinch can hide the end, and then the next move's strike still comes.
    lands_s = np.concatenate([own_s, decided_s + soonest_s])
    quiet_s = np.where(times_s[:, None] < until_s, lands_s, NEVER_S).min(axis=1) - times_s
    return np.stack([quiet_s * (move > 0), decided_s.max(initial=0) - times_s], axis=-1)
