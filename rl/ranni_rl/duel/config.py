"""The settings of `rl evolve`."""

from typing import Self

from pydantic import Field, model_validator

from ranni_datasets.util.settings import Needs
from ranni_rl.duel.fitness import Fitness
from ranni_rl.duel.rules import FIXED_START_KEYS, Grouped, Rules
from ranni_rl.neat.config import NeatConfig, Probability

MAX_GENERATION_TICKS = 2**28  # The presses of that many take 1 GiB.


class EvolveConfig(Grouped):
    seed: int = Field(default=0, ge=0, lt=2**31)
    population: int = Field(default=400, ge=1, le=20_000)  # of each side
    generations: int = Field(default=300, ge=1, le=100_000)  # in all, counting those done
    opponents: int = Field(default=2, ge=1, le=256)  # from the other side's population
    hall_opponents: int = Field(default=4, ge=0, le=256)  # from its past champions
    novice_opponents: int = Field(default=8, ge=0, le=256)  # new, random networks
    hall_size: int = Field(default=200, ge=1, le=1000)
    epsilon: Probability = 0.0  # in the first generation, falling to 0 over epsilon_generations
    epsilon_generations: int = Field(default=30, ge=1)
    varied_starts: bool = True
    keep_best: int = Field(default=5, ge=1, le=1_000_000)  # games of each side in each generation
    keep_all: bool = False

    rules: Rules = Rules()
    fitness: Fitness = Fitness()
    neat: NeatConfig = NeatConfig(
        max_hidden=6,
        max_links=80,
        initial_link_prob=0.2,
        initial_bias=-0.2,
        max_bias=1,  # A larger one drifts until its output ignores every input.
        perturb_prob=0.15,
        perturb_scale=0.4,
        replace_prob=0.005,
        crossover_prob=1,
        mix_prob=0.5,
        add_link_prob=1,
        delete_link_prob=1,
        add_node_prob=0.03,
        target_species=3,
        survival_share=0.15,
    )

    @property
    def league_games(self) -> int:
        return self.opponents + self.hall_opponents + self.novice_opponents

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if 2 * self.population * self.league_games * self.rules.max_ticks > MAX_GENERATION_TICKS:
            raise ValueError(
                f"a generation may have {MAX_GENERATION_TICKS:,} ticks. Lower population, "
                "or the numbers of opponents"
            )
        return self


EVOLVE_NEEDS = (
    Needs("epsilon_generations", "an epsilon above 0", lambda x: x.epsilon),
    Needs("hall_size", "hall_opponents", lambda x: x.hall_opponents),
    Needs("keep_best", "--keep-best, in place of --keep-all", lambda x: not x.keep_all),
    Needs("rules.dagger.*", "rules.margit_throws", lambda x: x.rules.margit_throws),
    Needs(
        f"rules.{FIXED_START_KEYS}",
        "varied_starts set to false",
        lambda x: not x.varied_starts or x.rules.needs_other_starts,
    ),
    Needs("neat.perturb_scale", "neat.perturb_prob", lambda x: x.neat.perturb_prob),
    Needs("neat.mix_prob", "neat.crossover_prob", lambda x: x.neat.crossover_prob),
    Needs("neat.delete_node_prob", "neat.add_node_prob", lambda x: x.neat.add_node_prob),
    Needs(
        "neat.change_activation_prob",
        "two or more neat.activations",
        lambda x: len(x.neat.activations) > 1 or not x.neat.change_activation_prob,
    ),
)
