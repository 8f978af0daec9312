"""The move task: dodge, and steer too, so as to stay near the boss and inside the arena."""

from ranni_rl.tasks.boss.config import NEEDS_ATTACKS, NEEDS_DEATHS, BossConfig
from ranni_rl.tasks.boss.fight_env import FightEnvironment
from ranni_rl.tasks.boss.task import BossTask


class MoveConfig(BossConfig):
    NEEDS = (NEEDS_ATTACKS, NEEDS_DEATHS, *BossConfig.NEEDS)
    DEFAULTS = {
        "task": "move",
        "hit_penalty": -1.0,
        "dodge_penalty": -0.05,
        "final_dodge_penalty": None,
        "oob_penalty": -1.0,
        "ent_coef": 0.02,
        "gamma": 0.95,
        "episode_steps": 128,
        "engage_reward": 0.02,
        "disengage_penalty": -0.005,
    }


class MoveTask(BossTask):
    CONFIG, ENVIRONMENT = MoveConfig, FightEnvironment
