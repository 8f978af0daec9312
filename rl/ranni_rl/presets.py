"""Defaults that depend on the task, and on how training starts. The user's keys override them."""

from collections.abc import Mapping
from typing import Any

from ranni_rl.duel import settings as duel
from ranni_rl.rewards import EASED_DODGE_PENALTY
from ranni_rl.tasks.udp import settings as udp

_MOVING = {
    "hit_penalty": -1.0,
    "dodge_penalty": -0.05,
    "final_dodge_penalty": None,
    "oob_penalty": -1.0,
    "ent_coef": 0.02,
    "gamma": 0.95,
    "episode_steps": 128,
}
TASKS: dict[str, dict[str, Any]] = {
    "move": _MOVING | {"engage_reward": 0.02, "disengage_penalty": -0.005},
    "fight": _MOVING
    | {
        "character": "level1",
        "total_timesteps": 85_000_000,
        "hidden_sizes": [96, 64],
        "num_minibatches": 16,
        "learning_rate": 2.5e-3,
        "ent_coef": 0.005,
        "gamma": 0.98,
        "gae_lambda": 0.9,
        "vf_coef": 4.0,
        "episode_steps": 1024,
        "late_release_prob": 0.01,
        "hit_penalty": -0.1,
        "damage_penalty": -8.0,
        "damage_reward": 10.0,
        "final_damage_reward": 3.2,
        "attack_penalty": -0.0005,
        "dodge_penalty": -0.002,
        "oob_penalty": -3.0,
    },
    "duel": duel.DEFAULTS,
    "udp": udp.DEFAULTS,
}
# Game time is dear and computing is not, so each step is learned from many times.
LIVE = {
    "total_timesteps": 32_768,
    "num_envs": 1,
    "num_steps": 512,
    "update_epochs": 4,
    "num_minibatches": 4,
    "learning_rate": 2e-3,
    "ent_coef": 0.02,
    "episode_steps": 1024,
    "save_freq": 1,
}
# A policy that is already good is not to be shaken out of it.
STARTED = {"ent_coef": 0.03, "dodge_penalty": -0.05}
FINE_TUNING = {"learning_rate": 1e-4, "ent_coef": 0.0}


def presets_for(settings: Mapping[str, Any]) -> dict[str, Any]:
    task = str(settings.get("task", "dodge"))
    live, started = settings.get("live") and task != "udp", settings.get("init")
    layers = [
        TASKS.get(task),
        started and task == "dodge" and STARTED,
        live and LIVE,
        live and started and FINE_TUNING,
        _idle_schedules(settings),
    ]
    return {key: value for layer in layers if layer for key, value in layer.items()}


def _idle_schedules(settings: Mapping[str, Any]) -> dict[str, None]:
    """A reward that leaves its default schedule nothing to ease is constant."""
    penalty, idle = settings.get("dodge_penalty"), {}
    if isinstance(penalty, int | float) and penalty > EASED_DODGE_PENALTY:
        idle["final_dodge_penalty"] = None
    if settings.get("damage_reward") == 0:
        idle["final_damage_reward"] = None
    return idle
