"""Training against a boss, in the twin or live, and judging a policy whose HP is refilled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar, Self

from ranni_datasets.game.profile import USUAL_DODGE_PROB, USUAL_EPISODE_STEPS
from ranni_datasets.storage.store import Workspace
from ranni_models.observations.actions import FORWARD, KEYS
from ranni_models.policies.fight_scripts import fighter, windows_and_openings
from ranni_models.policies.policy import Policy, constant
from ranni_rl.ppo.environment import Environment
from ranni_rl.ppo.learner import Ppo
from ranni_rl.runs.random_check import EPISODES, RandomCheck
from ranni_rl.runs.run import Connection, Dataset
from ranni_rl.tasks.boss.config import SHAPERS, BossConfig
from ranni_rl.tasks.boss.own_reward import Rewarded
from ranni_rl.tasks.boss.preparation import prepare_run
from ranni_rl.tasks.boss.run import BossRun
from ranni_rl.tasks.boss.twin_scores import (
    TwinScores,
    TwinVerdict,
    judge_in_twin,
    play_totals,
    ratio_scores,
)

JUDGED_EPISODES = 256
HIT_RATE = "hits per 1,000 steps in the twin"


class BossTask(BossRun):
    ENVIRONMENT: ClassVar[Callable[[BossRun], Environment]]

    @classmethod
    def prepare(
        cls, out: Path, dataset: Dataset, config: BossConfig, workspace: Workspace
    ) -> tuple[Self, Callable[[], None]]:
        return prepare_run(cls, out, dataset, config, workspace)

    def environment(self) -> Environment:
        environment, reward = type(self).ENVIRONMENT(self), self.own_reward
        return Rewarded(environment, reward) if reward else environment

    @contextmanager
    def open_learner(self, connection: Connection) -> Iterator[Ppo]:
        shapers = []
        if any(map(self.config.uses, SHAPERS)):
            from ranni_rl.tasks.boss.shaper_models import load_shapers  # It is slow to import.

            shapers = load_shapers(self)
        if self.config.live:
            from ranni_rl.tasks.boss.live_env import open_live_learner  # gRPC is slow to import.

            with open_live_learner(self, connection, shapers) as learner:
                yield learner
        else:
            yield Ppo(self.environment(), self.network, self.config, shapers)

    def describe(self, metrics: dict[str, float]) -> str:
        blows = metrics.get("blows_per_1000")
        dealt = f" and {blows:.0f} blows" if blows else ""
        return f"{metrics['hits_per_1000']:.1f} hits{dealt} per 1,000 steps"

    @property
    def random_policy(self) -> Policy:
        key_probs = dict.fromkeys(self.actions.chosen, USUAL_DODGE_PROB)
        return constant(key_probs | {KEYS[FORWARD]: 1 - key_probs.get(KEYS[FORWARD], 0)})

    def assess(self, seed: int) -> TwinVerdict:
        def score(policy: Policy) -> TwinScores:
            totals = play_totals(self, policy, JUDGED_EPISODES, USUAL_EPISODE_STEPS, seed)
            return ratio_scores(
                totals,
                seed,
                engaged_share=(totals.steps_near_boss, totals.steps),
                exits_per_1000=(1000 * totals.exits, totals.steps),
            )

        return judge_in_twin(self, self.scripts(), score, JUDGED_EPISODES)

    def check_against_random(self) -> RandomCheck:
        policies = self.policy, self.random_policy
        played = (play_totals(self, x, EPISODES, USUAL_EPISODE_STEPS, 0) for x in policies)
        rates = (1000 * totals.hits / totals.steps for totals in played)
        return RandomCheck.of(HIT_RATE, *rates, lower_is_better=True)

    def scripts(self) -> dict[str, Policy]:
        """The baselines."""
        script_args = self.encoder_params, self.twin.step_hz
        return {
            "never_dodge": fighter(*script_args),
            "random_keys": fighter(*script_args, key_prob=USUAL_DODGE_PROB),
            "windows": windows_and_openings(*script_args, attacks=False),
        }
