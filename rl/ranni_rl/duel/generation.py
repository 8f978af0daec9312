"""One generation of co-evolution, as a pure function of the last and the config."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import numpy as np
from numpy.random import Generator

from ranni_rl.duel.arena import fixed_start, result
from ranni_rl.duel.config import EvolveConfig
from ranni_rl.duel.matches import GameResults, Matchups, draw_matchups, play
from ranni_rl.duel.players import SCRIPTS, Players, join_players, network_shape, scripted
from ranni_rl.duel.rules import SIDES, Side
from ranni_rl.neat.config import ACTIVATIONS
from ranni_rl.neat.genomes import EMPTY, Genomes, initial_genomes, joined
from ranni_rl.neat.network import build_networks
from ranni_rl.neat.population import Population, breed, initial_population

NOVICES = 64
CHALLENGERS = 7
PLAYOFF_GAMES = 48
PROGRESS_GAMES = 32  # against each script


class SideState(NamedTuple):
    """One side's evolution so far."""

    population: Population
    hall: Genomes  # the hall of fame: the champion first, then a sample of all the earlier ones


class Stage(NamedTuple):
    """A league, playoff or test. Its first half scores the Tarnished, and its second Margit."""

    matchups: Matchups
    played: GameResults
    terms: dict[Side, dict[str, np.ndarray]]

    def own(self, side: Side) -> slice:
        half = len(self.matchups.seed) // 2
        return slice(0, half) if side == "tarnished" else slice(half, 2 * half)

    def fitness(self, side: Side) -> np.ndarray:
        return np.sum(list(self.terms[side].values()), axis=0)

    def results(self, side: Side) -> np.ndarray:
        """Of a single contender against the scripts, as [script, game]."""
        return result(self.played.ends, side)[self.own(side)].reshape(len(SCRIPTS), -1)

    def mean_fitness(self, side: Side, contenders: int) -> np.ndarray:
        return self.fitness(side)[self.own(side)].reshape(contenders, -1).mean(axis=1)


class Generation(NamedTuple):
    sides: dict[Side, SideState]  # for the next one
    fitness: dict[Side, np.ndarray]
    stages: dict[str, Stage]


def initial_sides(config: EvolveConfig) -> dict[Side, SideState]:
    rng, sides = np.random.default_rng([config.seed, 0]), {}
    for side in SIDES:
        shape = network_shape(config.rules, side)
        population = initial_population(rng, config.population, shape, config.neat)
        hall = population.genomes.take(np.arange(config.hall_size) % config.population)
        sides[side] = SideState(population, hall)
    return sides


def next_generation(
    config: EvolveConfig, sides: Mapping[Side, SideState], number: int
) -> Generation:
    """Play generation `number`, counted from 1, choose its champions and breed."""
    rng, size = np.random.default_rng([config.seed, number]), config.population
    epsilon = config.epsilon * max(0, 1 - (number - 1) / config.epsilon_generations)
    rosters: dict[Side, Players] = {
        side: roster(rng, config, side, sides[side], epsilon) for side in SIDES
    }
    everyone = dict.fromkeys(SIDES, np.arange(size))
    league = _play_stage(rng, config, rosters, everyone, _draw_opponents(rng, config, number, 1))
    fitness: dict[Side, np.ndarray] = {side: league.mean_fitness(side, size) for side in SIDES}
    playoff, champions = _run_playoff(rng, config, rosters, fitness, number)
    bred: dict[Side, SideState] = {}
    for side in SIDES:
        state, shape = sides[side], network_shape(config.rules, side)
        population = breed(rng, state.population, fitness[side], shape, config.neat)
        bred[side] = SideState(
            population, _updated_hall(rng, state, int(champions[side][0]), number)
        )
    # Last, so that these games' random draws do not change what evolves.
    against_scripts = play_scripts(rng, config, rosters, champions, PROGRESS_GAMES)
    return Generation(
        bred, fitness, {"league": league, "playoff": playoff, "scripts": against_scripts}
    )


def roster(
    rng: Generator, config: EvolveConfig, side: Side, state: SideState, epsilon: float = 0
) -> Players:
    """The population, the hall of fame, novices and the scripts. Only the population explores."""
    shape = network_shape(config.rules, side)
    novices = initial_genomes(rng, NOVICES, shape, config.neat)
    genomes = joined(state.population.genomes, state.hall, novices)
    epsilons = np.float32(epsilon) * (np.arange(genomes.size) < config.population)
    evolved = Players(build_networks(genomes, shape), epsilons)
    return join_players(evolved, scripted(config.rules, side, config.neat.max_hidden))


def champion_wiring(config: EvolveConfig, side: Side, state: SideState) -> dict[str, list]:
    """For drawing. Links join nodes that are counted through the inputs, buttons and `hidden`."""
    genome, fixed = state.hall.take(0), network_shape(config.rules, side).first_hidden
    hidden = [x for x in np.argsort(genome.depth) if x >= fixed and genome.node[x] != EMPTY]
    places = {slot: place for place, slot in enumerate([*range(fixed), *hidden])}
    sources, targets = genome.source[genome.enabled], genome.target[genome.enabled]
    weights = genome.weight[genome.enabled] * genome.response[targets]
    return {
        "hidden": [ACTIVATIONS[genome.activation[slot]] for slot in hidden],
        "links": [
            [places[source], places[target], round(float(weight), 2)]
            for source, target, weight in zip(sources, targets, weights, strict=True)
        ],
    }


def roster_kinds(config: EvolveConfig) -> list[str]:
    sizes = {"population": config.population, "hall": config.hall_size, "novice": NOVICES}
    return [*(kind for kind, size in sizes.items() for _ in range(size)), *SCRIPTS]


def play_scripts(
    rng: Generator,
    config: EvolveConfig,
    rosters: Mapping[Side, Players],
    contenders: Mapping[Side, np.ndarray],
    games: int,
) -> Stage:
    """Each contender plays `games` against each script in turn, always from varied starts."""
    first = roster_kinds(config).index(SCRIPTS[0])
    opponents = first + np.arange(len(SCRIPTS)).repeat(games)
    return _play_stage(
        rng, config.model_copy(update={"varied_starts": True}), rosters, contenders, opponents
    )


def _run_playoff(
    rng: Generator,
    config: EvolveConfig,
    rosters: Mapping[Side, Players],
    fitness: Mapping[Side, np.ndarray],
    number: int,
) -> tuple[Stage, dict[Side, np.ndarray]]:
    """Fitness over a few games is noisy, so the champion is chosen in a longer playoff."""
    champion = config.population
    finalists: dict[Side, np.ndarray] = {
        side: np.append(champion, np.argsort(-fitness[side], kind="stable")[:CHALLENGERS])
        for side in SIDES
    }
    opponents = _draw_opponents(rng, config, number, -(-PLAYOFF_GAMES // config.league_games))
    playoff = _play_stage(rng, config, rosters, finalists, opponents)
    return playoff, {
        side: indices[[playoff.mean_fitness(side, len(indices)).argmax()]]
        for side, indices in finalists.items()
    }


def _draw_opponents(rng: Generator, config: EvolveConfig, number: int, rounds: int) -> np.ndarray:
    from_population = rng.integers(config.population, size=rounds * config.opponents)
    from_hall = rng.integers(min(number, config.hall_size), size=rounds * config.hall_opponents)
    # Without novices, both sides forget how to fight a foe that does not come to them.
    novices = config.hall_size + rng.integers(NOVICES, size=rounds * config.novice_opponents)
    return np.concatenate(
        [from_population, config.population + from_hall, config.population + novices]
    )


def _play_stage(
    rng: Generator,
    config: EvolveConfig,
    rosters: Mapping[Side, Players],
    contenders: Mapping[Side, np.ndarray],
    opponents: np.ndarray,
) -> Stage:
    """All contenders meet the same opponents from the same starts, which reduces variance."""
    rules, halves = config.rules, []
    for side in SIDES:
        games = draw_matchups(rng, rules, opponents, opponents)
        if not config.varied_starts:
            games.start[:] = np.asarray(fixed_start(rules))[:, None]
        games = Matchups(*(np.tile(x, len(contenders[side])) for x in games))
        halves.append(games._replace(**{side: np.int32(contenders[side]).repeat(len(opponents))}))
    matchups = jax.tree.map(lambda *parts: np.concatenate(parts, axis=-1), *halves)
    played = play(rules, rosters["tarnished"], rosters["margit"], matchups)
    terms: dict[Side, dict[str, np.ndarray]] = {
        side: config.fitness.terms(rules, played.ends, side) for side in SIDES
    }
    return Stage(matchups, played, terms)


def _updated_hall(rng: Generator, state: SideState, champion: int, number: int) -> Genomes:
    """Reservoir sampling: every past champion is equally likely to be in the hall."""
    size, hall_size = state.population.genomes.size, state.hall.size
    indices = size + np.arange(hall_size)
    slot = number if number < hall_size else rng.integers(number)
    if slot < hall_size:
        indices[slot] = size
    indices[0] = champion
    return joined(state.population.genomes, state.hall).take(indices)
