"""The dodge task's config and run."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from ranni_datasets.errors import DamagedDataError, RanniError
from ranni_datasets.game.profile import USUAL_DODGE_PROB
from ranni_datasets.revision import open_dataset
from ranni_datasets.ui.console import note
from ranni_datasets.util.settings import Needs
from ranni_models.evaluation.holdout import NoHoldoutError
from ranni_models.policies.dodge_scripts import scripted
from ranni_models.policies.policy import Policy
from ranni_models.twin.roll_timer import with_timed_rolls
from ranni_models.twin.sim.dodge import simulate
from ranni_models.twin.sim.params import twin_params
from ranni_rl.runs.random_check import EPISODES, RandomCheck
from ranni_rl.runs.run import Assessment, Dataset
from ranni_rl.tasks.boss.config import NEEDS_ATTACKS, NEEDS_DEATHS, BossConfig
from ranni_rl.tasks.boss.task import HIT_RATE, BossTask
from ranni_rl.tasks.dodge.environment import DodgeEnvironment
from ranni_rl.tasks.dodge.evaluate import evaluate

# The twin gives each hit's probability, so returns vary little and few steps are enough.
IN_TWIN = {
    "total_timesteps": 1_500_000,
    "num_steps": 32,
    "num_minibatches": 16,
    "learning_rate": 5e-3,
    "gae_lambda": 1.0,
    "ent_coef": 0.15,
    "vf_coef": 2.0,
    "late_release_prob": 0.02,
}


class DodgeConfig(BossConfig):
    INIT_DEFAULTS = {"ent_coef": 0.03, "dodge_penalty": -0.05}  # so as not to undo a good policy
    NEEDS = (
        NEEDS_ATTACKS,
        NEEDS_DEATHS,
        Needs("character", "the move or fight task", lambda _: False),
        Needs(
            "damage_penalty engage_* disengage_penalty danger_zone_penalty oob_penalty *_margin",
            "the move or fight task, or --host",
            lambda x: x.config.live,
        ),
        *BossConfig.NEEDS,
    )

    @classmethod
    def presets(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        return ({} if settings.get("live") else IN_TWIN) | super().presets(settings)


class DodgeTask(BossTask):
    CONFIG, ENVIRONMENT = DodgeConfig, DodgeEnvironment

    @property
    def roll_timer(self) -> tuple[Policy, Policy] | None:
        """A clone, a function or a policy that learned live keeps its own timing."""
        is_own = self.clone or self.function or self.config.live
        return None if is_own else with_timed_rolls(self.policy, self.twin)

    def evaluate(
        self, dataset: Dataset, *, cross_validate: bool, world_model: bool, seed: int
    ) -> Assessment | None:
        if dataset is None and not cross_validate and (absence := self._why_no_recordings()):
            note(f"{absence} So this is in the twin alone. --dataset names other recordings.")
            return None
        try:
            return evaluate(
                self, dataset, cross_validate=cross_validate, world_model=world_model, seed=seed
            )
        except NoHoldoutError as error:
            if self.learned_in_its_twin:
                raise
            note(f"{error} So this is in the twin alone.")
            return None

    def _why_no_recordings(self) -> str | None:
        """A run that was copied or pulled comes without its dataset."""
        try:
            open_dataset(self.provenance.reference)
        except DamagedDataError:
            raise
        except RanniError as error:
            return str(error)
        return None

    def compile_check(self) -> None:
        shapes = self.network.param_shapes(self.encoder.zeros(self.encoder_params))
        self._beside_random(
            self.policy_with(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes))
        )

    def check_against_random(self) -> RandomCheck:
        return self._beside_random(self.policy)

    def _beside_random(self, policy: Policy) -> RandomCheck:
        # A script, so that the verdict finds its baselines compiled.
        params, policies = twin_params(self.twin), (policy, scripted(USUAL_DODGE_PROB))
        hits = (simulate(params, policy, EPISODES, 0).damage_taken > 0 for policy in policies)
        return RandomCheck.of(
            HIT_RATE, *(1000 * x.mean(axis=1) for x in hits), lower_is_better=True
        )
