"""The result of judging a run."""

from typing import Literal

from pydantic import computed_field

from ranni_datasets.ui.console import counted, print_table, say, with_interval
from ranni_datasets.util.files import Document
from ranni_models.evaluation.diagnosis import AttackHits, print_attacks
from ranni_models.evaluation.hit_terms import Difference
from ranni_models.evaluation.metrics import Caveats, describe_unseen
from ranni_models.evaluation.off_policy import MIN_COVERAGE, DodgeRates
from ranni_models.evaluation.thin_moves import ThinMove

SCORE_HEADER = (
    "policy",
    "hits per 1,000 (95%)",
    "this policy less it",
    "model-free check",
    "twin",
    "presses",
)
MIN_PRESSES_PER_1000 = 2  # Dodging each of Margit's strikes takes about 45.
UNKNOWN_RATES = DodgeRates(
    hits_per_1000=None,
    hits_interval=None,
    presses_per_1000=None,
    presses_interval=None,
    episodes=0,
    reliable=False,
)
_BASELINE_NAMES = {
    "never": "never dodge",
    "random": "random, 0.1",
    "every_7th_step": "every 7th step",
    "expert_timing": "expert's timing, best shift",
}


class Scores(Document):
    real: DodgeRates  # in the recorded game; `UNKNOWN_RATES` if the recordings cannot say
    twin: DodgeRates
    model_free: DodgeRates | None = None  # by importance sampling, as a check
    difference: Difference | None = None  # for a baseline: the judged policy's `real` less this


class Verdict(Scores, Caveats):
    method: Literal["doubly_robust", "own_play"]  # of `real`
    estimate: DodgeRates | None  # from the recordings of random play, if there are any
    own_play: DodgeRates | None  # counted in the recordings of this policy, if there are any
    world: DodgeRates | None  # the policy playing in the world model
    baselines: dict[str, Scores]
    by_attack: tuple[AttackHits, ...]  # in the twin, the worst first
    own_play_by_attack: tuple[AttackHits, ...] | None
    thin_moves: tuple[ThinMove, ...]
    record_next: tuple[str, ...]
    dataset: str
    simulated: bool  # the recordings came from a simulator, so `real` is not about the game
    folds: int

    @property
    def by_name(self) -> dict[str, Scores]:
        return {"this policy": self} | {_BASELINE_NAMES[k]: v for k, v in self.baselines.items()}

    @property
    def headline(self) -> str:
        game = "the simulated game" if self.simulated else "the game"
        takes = "took" if self.method == "own_play" else "would take"
        return f"In {game}, this policy {takes} {_hits(self.real)} hits per 1,000 steps."

    @property
    def basis(self) -> str:
        episodes = describe_unseen(self.real.episodes, self.simulated)
        caveat = " Those say nothing about the game." * self.simulated
        if self.method == "own_play":
            method = f"Counted in its own play: {episodes}"
        else:
            by = f" by {self.folds}-fold cross-validation" * (self.folds > 1)
            method = f"Estimated{by} from {episodes} of random play"
        name, _, revision = self.dataset.partition("@")
        return f"{method} ({name}@{revision[:12]}).{caveat}"

    @computed_field
    @property
    def warnings(self) -> list[str]:
        return [*super().warnings, *self._not_better_than_random(), *self._reliability_warnings()]

    def _not_better_than_random(self) -> list[str]:
        if (self.twin.presses_per_1000 or 0) < MIN_PRESSES_PER_1000:
            return [
                "This policy almost never dodges. Train for longer, or with a milder dodge_penalty."
            ]
        own, random = self.twin.hits_interval, self.baselines["random"].twin.hits_interval
        if own and random and own[1] >= random[0]:
            return ["In the twin, this policy is no better than random play."]
        return []

    def _reliability_warnings(self) -> list[str]:
        real, twin = self.real, self.twin.hits_per_1000 or 0
        if real.reliable:
            flatters = real.hits_interval and twin < real.hits_interval[0]
            text = "The policy does better in the twin than on the recordings: trust the latter."
            return [text] if flatters else []
        if real.episodes > 1 and (real.coverage or 0) >= MIN_COVERAGE:
            return [
                "So much is left out that the estimate rests on too little. Do not rely on it: "
                "add episodes of random play that miss fewer steps."
            ]
        return [
            f"These recordings say too little about this policy: coverage is "
            f"{real.coverage:.2f} on {counted(real.episodes, 'episode')}, and it takes "
            f"{MIN_COVERAGE} on two or more. Do not rely on the estimate: add episodes of "
            "random play."
        ]

    @property
    def twin_check(self) -> str:
        """What the figures beside the headline are."""
        said = []
        if self.model_free:
            said.append(
                "The estimate is the twin's score, corrected by the twin's errors on the "
                "recordings. The model-free check uses no twin, and is less exact."
            )
        if self.estimate and self.method == "own_play":
            said.append(f"From random play, this policy's estimate is {_hits(self.estimate)}.")
        elif self.own_play and self.estimate:
            said.append(f"Its own play, too short to go by, gives {_hits(self.own_play)}.")
        elif self.own_play:
            said.append("Only random play can judge the baselines, and these recordings have none.")
        if self.world:
            said.append(f"In the world model, a second simulator, it takes {_hits(self.world)}.")
        return " ".join(said)

    def print(self) -> None:
        say(f"\n{self.headline}\n{self.basis}\n")
        print_table(SCORE_HEADER, self.rows())
        say(f"\n{self.twin_check}")
        print_attacks(self.by_attack, "the twin")
        print_attacks(self.own_play_by_attack, "its own play")
        if self.record_next:
            say("\n".join(["\nWhat to record next:", *(f"- {x}" for x in self.record_next), ""]))

    def rows(self) -> list[tuple[str, ...]]:
        """Under `SCORE_HEADER`."""
        return [
            (
                name,
                _hits(x.real) + " (unreliable)" * (x.real.episodes > 0 and not x.real.reliable),
                _hits(x.difference) if x.difference else "",
                _hits(x.model_free) if x.model_free else "",
                with_interval(x.twin.hits_per_1000, None, 1),
                with_interval((x.real if x.real.episodes else x.twin).presses_per_1000, None, 0),
            )
            for name, x in self.by_name.items()
        ]


def _hits(rates: DodgeRates | Difference) -> str:
    return with_interval(rates.hits_per_1000, rates.hits_interval, 1)
