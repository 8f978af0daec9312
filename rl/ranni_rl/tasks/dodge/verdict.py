"""The result of judging a run."""

from pydantic import computed_field

from ranni_datasets.ui.console import counted, print_table, say, with_interval
from ranni_datasets.util.files import Document
from ranni_models.evaluation.metrics import Caveats, describe_unseen
from ranni_models.evaluation.off_policy import MIN_COVERAGE, DodgeRates

SCORE_HEADER = (
    "policy",
    "hits per 1,000 (95%)",
    "presses per 1,000",
    "coverage",
    "twin: hits",
    "twin: presses",
)
_BASELINE_NAMES = {
    "never": "never dodge",
    "random": "random, 0.1",
    "every_7th_step": "every 7th step",
    "expert_timing": "expert's timing, best shift",
}


class Scores(Document):
    real: DodgeRates  # estimated from the recordings
    twin: DodgeRates


class Verdict(Scores, Caveats):
    twin_estimate: DodgeRates  # the estimate, made on the twin's random play
    world: DodgeRates | None  # the policy playing in the world model
    baselines: dict[str, Scores]
    dataset: str
    simulated: bool  # the recordings came from a twin, so `real` is not about the game
    folds: int

    @property
    def by_name(self) -> dict[str, Scores]:
        return {"this policy": self} | {_BASELINE_NAMES[k]: v for k, v in self.baselines.items()}

    @property
    def basis(self) -> str:
        episodes = describe_unseen(self.real.episodes, self.simulated)
        caveat = " Those say nothing about the game." * self.simulated
        method = f"{self.folds}-fold cross-validation over" if self.folds > 1 else "Estimated on"
        name, _, revision = self.dataset.partition("@")
        return f"{method} {episodes} ({name}@{revision[:12]}).{caveat}"

    @computed_field
    @property
    def warnings(self) -> list[str]:
        return [*super().warnings, *self._not_better_than_random(), *self._reliability_warnings()]

    def _not_better_than_random(self) -> list[str]:
        own, random = self.twin.hits_interval, self.baselines["random"].twin.hits_interval
        if own and random and own[1] >= random[0]:
            return ["In the twin, this policy is no better than random play."]
        return []

    def _reliability_warnings(self) -> list[str]:
        real, twin = self.real, self.twin_estimate
        if not real.reliable and real.episodes > 1 and (real.coverage or 0) >= MIN_COVERAGE:
            return [
                "So much is left out that the estimate rests on too little. Do not rely on it: "
                "add episodes of random play that miss fewer steps."
            ]
        if not real.reliable:
            return [
                f"These recordings say too little about this policy: coverage is "
                f"{real.coverage:.2f} on {counted(real.episodes, 'episode')}, and it takes "
                f"{MIN_COVERAGE} on two or more. Do not rely on the estimate: add episodes of "
                "random play."
            ]
        if real.hits_interval and (twin.hits_per_1000 or 0) < real.hits_interval[0]:
            return ["The policy does better in the twin than on the recordings: trust the latter."]
        return []

    @property
    def twin_check(self) -> str:
        alike = with_interval(self.twin_estimate.hits_per_1000, self.twin_estimate.hits_interval, 1)
        text = (
            "The importance weights look back under a second, which biases the estimate upward "
            f"for a good policy. On the twin's random play, the same estimator gives {alike}."
        )
        if self.world is None:
            return text
        imagined = with_interval(self.world.hits_per_1000, self.world.hits_interval, 1)
        return f"{text} Playing in the world model, a second simulator, it takes {imagined}."

    def print(self) -> None:
        print_table(SCORE_HEADER, self.rows(), self.basis)
        say(f"\n{self.twin_check}")

    def rows(self) -> list[tuple[str, ...]]:
        """Under `SCORE_HEADER`."""
        return [
            (
                name,
                with_interval(scores.real.hits_per_1000, scores.real.hits_interval, 1),
                with_interval(scores.real.presses_per_1000, scores.real.presses_interval, 0),
                f"{scores.real.coverage:.2f}"
                + " (too low)" * ((scores.real.coverage or 0) < MIN_COVERAGE),
                with_interval(scores.twin.hits_per_1000, scores.twin.hits_interval, 1),
                with_interval(scores.twin.presses_per_1000, None, 0),
            )
            for name, scores in self.by_name.items()
        ]
