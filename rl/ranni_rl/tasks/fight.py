"""The fight task: move, dodge and attack, until the boss or the hero dies."""

from functools import partial
from typing import Any

import numpy as np

from ranni_datasets.revision import open_dataset
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note
from ranni_models.evaluation.intervals import share_interval
from ranni_models.policies.fight_scripts import fighter, windows_and_openings
from ranni_models.policies.policy import Policy
from ranni_models.twin.spatial.fitting.train import is_enough, spatial_episodes
from ranni_rl.runs.random_check import EPISODES, RandomCheck
from ranni_rl.runs.run import Dataset
from ranni_rl.tasks.boss.config import BossConfig
from ranni_rl.tasks.boss.fight_env import FightEnvironment
from ranni_rl.tasks.boss.task import BossTask
from ranni_rl.tasks.boss.twin_scores import (
    Totals,
    TwinScores,
    TwinVerdict,
    judge_in_twin,
    play_totals,
    ratio_scores,
)

_NOT_SPATIAL = {"character", "init", "live", "twin"}
JUDGED_FIGHTS = 1000
MAX_FIGHT_S = 600  # A fight that lasts longer is not won.


class FightConfig(BossConfig):
    DEFAULTS = {
        "task": "fight",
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
        "final_dodge_penalty": None,
    }


class FightTask(BossTask):
    CONFIG, ENVIRONMENT = FightConfig, FightEnvironment
    REFILLS_HP = False

    @classmethod
    def task_for(
        cls, dataset: Dataset, settings: dict[str, Any], workspace: Workspace
    ) -> str | None:
        """Only a twin of distances can stand for another character, or start from a clone."""
        if dataset is None or settings["task"] != "fight" or _NOT_SPATIAL & {*settings}:
            return None
        revision = open_dataset(dataset, workspace)
        if not is_enough(spatial_episodes(revision, settings.get("test_fold", 0))):
            return None
        note(f"{revision} has positions, facings and clocks, so this is the spatial task.")
        return "spatial"

    def scripts(self) -> dict[str, Policy]:
        script_args = self.encoder_params, self.twin.step_hz
        return {
            "attack_blindly": fighter(*script_args, attack_below=np.inf),
            "windows_and_openings": windows_and_openings(*script_args),
        }

    def assess(self, seed: int) -> TwinVerdict:
        score = partial(self.score, fights=JUDGED_FIGHTS, seed=seed)
        return judge_in_twin(self, self.scripts(), score, JUDGED_FIGHTS)

    def score(self, policy: Policy, fights: int, seed: int) -> TwinScores:
        totals, scores = self._play(policy, fights, seed), {}
        won = np.asarray((totals.end.boss_hp <= 0) & (totals.end.hero_hp > 0))
        for name, successes in (("win_rate", won), ("no_hit_rate", won & (totals.hits == 0))):
            scores |= {name: float(successes.mean()), f"{name}_interval": share_interval(successes)}
        return scores | ratio_scores(
            totals,
            seed,
            time_to_kill_s=(won * totals.steps / self.twin.step_hz, won),
            damage_taken=(self.fight_params.hero_hp - totals.end.hero_hp, np.ones(fights)),
        )

    def check_against_random(self) -> RandomCheck:
        """By damage, as wins would not tell two policies apart where both seldom win."""
        ends = (self._play(x, EPISODES, 0).end for x in (self.policy, self.random_policy))
        taken = (1 - np.asarray(end.boss_hp) / self.fight_params.boss_hp for end in ends)
        return RandomCheck.of("of the boss's HP taken in a fight in the twin", *taken)

    def _play(self, policy: Policy, fights: int, seed: int) -> Totals:
        return play_totals(self, policy, fights, round(MAX_FIGHT_S * self.twin.step_hz), seed)
