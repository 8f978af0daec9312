"""One generation of co-evolution, as a pure function of the last and the config."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import numpy as np
from numpy.random import Generator

from ranni_rl.duel.arena import fixed_start, result
from ranni_rl.duel.config import EvolveConfig
from ranni_rl.duel.matches import Fixtures, Played, draw_fixtures, play
from ranni_rl.duel.players import SCRIPTS, Players, network_shape, scripted, together
from ranni_rl.duel.rules import SIDES, Side
from ranni_rl.neat.genomes import Genomes, first_genomes, joined
from ranni_rl.neat.network import express
from ranni_rl.neat.population import Population, breed, first_population

NOVICES = 64
CHALLENGERS = 7
PLAYOFF_GAMES = 48
PROGRESS_GAMES = 32  # against each script


class Camp(NamedTuple):
    population: Population
    hall: Genomes  # of fame: the champion first, then a sample of all the earlier ones


class Stage(NamedTuple):
    """Games played for one purpose. Each is played for one side: the Tarnished's come first."""

    fixtures: Fixtures
    played: Played
    terms: dict[Side, dict[str, np.ndarray]]

    def own(self, side: Side) -> slice:
        half = len(self.fixtures.seed) // 2
        return slice(0, half) if side == "tarnished" else slice(half, 2 * half)

    def fitness(self, side: Side) -> np.ndarray:
        return np.sum(list(self.terms[side].values()), axis=0)

    def results(self, side: Side) -> np.ndarray:
        """Of a single contender against the scripts, as [script, game]."""
        return result(self.played.ends, side)[self.own(side)].reshape(len(SCRIPTS), -1)

    def mean_fitness(self, side: Side, contenders: int) -> np.ndarray:
        return self.fitness(side)[self.own(side)].reshape(contenders, -1).mean(axis=1)


class Generation(NamedTuple):
    camps: dict[Side, Camp]  # for the next one
    fitness: dict[Side, np.ndarray]
    stages: dict[str, Stage]


def first_camps(config: EvolveConfig) -> dict[Side, Camp]:
    rng, camps = np.random.default_rng([config.seed, 0]), {}
    for side in SIDES:
        shape = network_shape(config.rules, side)
        population = first_population(rng, config.population, shape, config.neat)
        hall = population.genomes.take(np.arange(config.hall_size) % config.population)
        camps[side] = Camp(population, hall)
    return camps


def next_generation(config: EvolveConfig, camps: Mapping[Side, Camp], number: int) -> Generation:
    """Play generation `number`, counted from 1, crown its champions and breed."""
    rng, size = np.random.default_rng([config.seed, number]), config.population
    epsilon = config.epsilon * max(0, 1 - (number - 1) / config.epsilon_generations)
    rosters: dict[Side, Players] = {
        side: roster(rng, config, side, camps[side], epsilon) for side in SIDES
    }
    everyone = dict.fromkeys(SIDES, np.arange(size))
    league = _meet(rng, config, rosters, everyone, _panel(rng, config, number, 1))
    fitness: dict[Side, np.ndarray] = {side: league.mean_fitness(side, size) for side in SIDES}
    playoff, champions = _crown(rng, config, rosters, fitness, number)
    bred: dict[Side, Camp] = {}
    for side in SIDES:
        camp, shape = camps[side], network_shape(config.rules, side)
        population = breed(rng, camp.population, fitness[side], shape, config.neat)
        bred[side] = Camp(population, _inducted(rng, camp, int(champions[side][0]), number))
    # Last, so that not even through the random draws do the scripts affect what evolves.
    trial = face_scripts(rng, config, rosters, champions, PROGRESS_GAMES)
    return Generation(bred, fitness, {"league": league, "playoff": playoff, "scripts": trial})


def roster(
    rng: Generator, config: EvolveConfig, side: Side, camp: Camp, epsilon: float = 0
) -> Players:
    """The population, the hall of fame, novices and the scripts. Only the population explores."""
    shape = network_shape(config.rules, side)
    novices = first_genomes(rng, NOVICES, shape, config.neat)
    genomes = joined(camp.population.genomes, camp.hall, novices)
    epsilons = np.float32(epsilon) * (np.arange(genomes.size) < config.population)
    evolved = Players(express(genomes, shape), epsilons)
    return together(evolved, scripted(config.rules, side, config.neat.max_hidden))


def roster_kinds(config: EvolveConfig) -> list[str]:
    sizes = {"population": config.population, "hall": config.hall_size, "novice": NOVICES}
    return [*(kind for kind, size in sizes.items() for _ in range(size)), *SCRIPTS]


def face_scripts(
    rng: Generator,
    config: EvolveConfig,
    rosters: Mapping[Side, Players],
    contenders: Mapping[Side, np.ndarray],
    games: int,
) -> Stage:
    """Each contender plays `games` against each script in turn, always from varied starts."""
    first = roster_kinds(config).index(SCRIPTS[0])
    panel = first + np.arange(len(SCRIPTS)).repeat(games)
    return _meet(rng, config.model_copy(update={"varied_starts": True}), rosters, contenders, panel)


def _crown(
    rng: Generator,
    config: EvolveConfig,
    rosters: Mapping[Side, Players],
    fitness: Mapping[Side, np.ndarray],
    number: int,
) -> tuple[Stage, dict[Side, np.ndarray]]:
    """The fittest over a few games is partly the luckiest, so the title takes a longer playoff."""
    holder = config.population
    finalists: dict[Side, np.ndarray] = {
        side: np.append(holder, np.argsort(-fitness[side], kind="stable")[:CHALLENGERS])
        for side in SIDES
    }
    panel = _panel(rng, config, number, -(-PLAYOFF_GAMES // config.panel_size))
    playoff = _meet(rng, config, rosters, finalists, panel)
    return playoff, {
        side: places[[playoff.mean_fitness(side, len(places)).argmax()]]
        for side, places in finalists.items()
    }


def _panel(rng: Generator, config: EvolveConfig, number: int, rounds: int) -> np.ndarray:
    living = rng.integers(config.population, size=rounds * config.opponents)
    famous = rng.integers(min(number, config.hall_size), size=rounds * config.hall_opponents)
    # Without novices, both sides forget how to fight a foe that does not come to them.
    novices = config.hall_size + rng.integers(NOVICES, size=rounds * config.novice_opponents)
    return np.concatenate([living, config.population + famous, config.population + novices])


def _meet(
    rng: Generator,
    config: EvolveConfig,
    rosters: Mapping[Side, Players],
    contenders: Mapping[Side, np.ndarray],
    panel: np.ndarray,
) -> Stage:
    """All contenders meet the same opponents from the same starts, so luck cancels out."""
    rules, halves = config.rules, []
    for side in SIDES:
        games = draw_fixtures(rng, rules, panel, panel)
        if not config.varied_starts:
            games.start[:] = np.asarray(fixed_start(rules))[:, None]
        games = Fixtures(*(np.tile(x, len(contenders[side])) for x in games))
        halves.append(games._replace(**{side: np.int32(contenders[side]).repeat(len(panel))}))
    fixtures = jax.tree.map(lambda *parts: np.concatenate(parts, axis=-1), *halves)
    played = play(rules, rosters["tarnished"], rosters["margit"], fixtures)
    terms: dict[Side, dict[str, np.ndarray]] = {
        side: config.fitness.terms(rules, played.ends, side) for side in SIDES
    }
    return Stage(fixtures, played, terms)


def _inducted(rng: Generator, camp: Camp, champion: int, number: int) -> Genomes:
    """Reservoir sampling: every past champion is equally likely to be in the hall."""
    size, hall_size = camp.population.genomes.size, camp.hall.size
    places = size + np.arange(hall_size)
    seat = number if number < hall_size else rng.integers(number)
    if seat < hall_size:
        places[seat] = size
    places[0] = champion
    return joined(camp.population.genomes, camp.hall).take(places)
