"""The move task: dodge, and steer too, so as to stay near the boss and inside the arena."""

from ranni_datasets.game.profile import USUAL_EPISODE_STEPS
from ranni_rl.runs.random_check import EPISODES, RandomCheck
from ranni_rl.tasks.boss.config import NEEDS_ATTACKS, NEEDS_DEATHS, BossConfig
from ranni_rl.tasks.boss.fight_env import FightEnvironment
from ranni_rl.tasks.boss.task import HIT_RATE, BossTask
from ranni_rl.tasks.boss.twin_scores import play_totals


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

    def check_against_random(self) -> RandomCheck:
        policies = self.policy, self.random_policy
        played = (play_totals(self, x, EPISODES, USUAL_EPISODE_STEPS, 0) for x in policies)
        rates = (1000 * totals.hits / totals.steps for totals in played)
        return RandomCheck.of(HIT_RATE, *rates, lower_is_better=True)
