"""Scripted policies: the baselines that learned policies are compared with."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_datasets.game.profile import USUAL_DODGE_PROB, Profile
from ranni_models.observations import trackers
from ranni_models.observations.actions import DODGE_ACTIONS
from ranni_models.observations.raw import UNKNOWN_ANIM_ID, RawObservation
from ranni_models.policies.policy import Policy

PERIOD_STEPS = 7  # about one roll's length
BEST_EXPERT_LEAD_S = 0.44


class _Script(NamedTuple):
    """One form for all scripts, so that they share one compiled simulation."""

    dodge_prob: Any
    period_steps: Any
    cues: Any  # [cue, (boss animation, step in it)]


def _step(script: _Script, state: tuple, raw: RawObservation) -> tuple[tuple, Array]:
    step, move = state[0], state[1].tick(raw.boss_anim_id)
    cued = ((script.cues[:, 0] == move.value) & (script.cues[:, 1] == move.step)).any()
    due = (script.period_steps > 0) & (step % jnp.maximum(script.period_steps, 1) == 0)
    dodge_prob = jnp.where(cued | due, 1.0, script.dodge_prob)
    return (step + 1, move), DODGE_ACTIONS.to_keys(dodge_prob[None])


def scripted(
    dodge_prob: float = 0, period_steps: int = 0, cues: tuple[tuple[int, int], ...] = ()
) -> Policy:
    """Press at random, at a fixed period, and at given steps of given boss animations."""
    padding = [(UNKNOWN_ANIM_ID, -1)] * (64 - len(cues) % 64)
    script = _Script(
        np.float32(dodge_prob), np.int32(period_steps), np.array([*cues, *padding], np.int32)
    )
    return Policy(_step, script, (np.int32(0), trackers.BOSS_ANIMATION.initial))


def expert_timing(profile: Profile, step_hz: float, early_steps: int) -> Policy:
    """Press `early_steps` before the human expert's roll appears."""
    return scripted(
        cues=tuple(
            (anim_id, round(round(onset_s * step_hz, 2)) - early_steps)
            for anim_id, onsets_s in profile.expert_roll_s.items()
            for onset_s in onsets_s
        )
    )


def baselines(profile: Profile, step_hz: float) -> dict[str, Policy]:
    policies = {
        "never": scripted(),
        "random": scripted(dodge_prob=USUAL_DODGE_PROB),
        "every_7th_step": scripted(period_steps=PERIOD_STEPS),
    }
    if profile.expert_roll_s:
        policies["expert_timing"] = expert_timing(
            profile, step_hz, round(BEST_EXPERT_LEAD_S * step_hz)
        )
    return policies
