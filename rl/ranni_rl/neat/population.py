"""Species, and breeding one generation from the last."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ranni_rl.neat.config import NeatConfig
from ranni_rl.neat.genomes import EMPTY, Genomes, Shape, initial_genomes, joined, number_links
from ranni_rl.neat.variation import cross, mix_links, mutate

MIN_MEAN_SPECIES_SIZE = 5
THRESHOLD_STEP = 1.1


class Population(NamedTuple):
    genomes: Genomes
    species: np.ndarray  # [genome]: its species' number, which is never used again
    record: np.ndarray  # [genome]: its species' best fitness so far
    stale_generations: np.ndarray  # [genome]: since that record
    threshold: float  # the distance within which a genome joins a species
    next_species: int
    next_link: int


def initial_population(rng: Generator, size: int, shape: Shape, config: NeatConfig) -> Population:
    """A single species, which splits as the distance threshold adapts."""
    return Population(
        initial_genomes(rng, size, shape, config),
        species=np.zeros(size, np.int64),
        record=np.full(size, -np.inf),
        stale_generations=np.zeros(size, np.int64),
        threshold=config.initial_threshold,
        next_species=1,
        next_link=shape.inputs * shape.outputs,
    )


def breed(
    rng: Generator, population: Population, fitness: np.ndarray, shape: Shape, config: NeatConfig
) -> Population:
    """The next generation, of exactly the same size. Only the order of `fitness` matters."""
    population, families = _surviving_species(population, fitness, config)
    rank = np.unique(fitness, return_inverse=True)[1] + 1.0
    # Fitness sharing: a species' share of the children follows its members' mean rank.
    quotas = _offspring_counts(
        np.array([rank[members].mean() for members in families]), len(fitness)
    )
    elites, mothers, fathers = [], [], []
    for members, quota in zip(families, quotas, strict=True):
        elites.append(members[: min(config.elites, max(quota // 2, 1))])
        parents = members[: int(np.ceil(config.survival_share * len(members)))]
        couples = np.sort(rng.integers(len(parents), size=(2, quota - len(elites[-1]))), axis=0)
        mothers.append(parents[couples[0]])
        fathers.append(parents[couples[1]])
    mother, father, old = np.concatenate(mothers), np.concatenate(fathers), population.genomes
    father = np.where(rng.random(len(father)) < config.crossover_prob, father, mother)
    children = cross(rng, old.take(mother), weaker := old.take(father))
    mix_links(rng, children, weaker, shape, config.mix_prob)
    children = mutate(rng, children, shape, config)
    genomes = joined(old.take(np.concatenate(elites)), children)
    next_link = number_links(genomes, shape, int(population.next_link))
    leaders = np.array([members[0] for members in families])
    return _speciate(population._replace(next_link=next_link), leaders, genomes, config)


def distances(genomes: Genomes, one: Genomes, config: NeatConfig) -> np.ndarray:
    """To a single genome: the share of links not in common, and the mean gap in the others."""
    own = one.link[0] != EMPTY
    weights = np.full(max(genomes.link.max(), one.link.max()) + 2, np.nan, np.float32)
    weights[one.link[0, own]] = one.weight[0, own]  # FREE reads the spare last entry.
    gaps = np.abs(weights[genomes.link] - genomes.weight)
    shared = (gaps >= 0).sum(axis=1)
    either = (genomes.link != EMPTY).sum(axis=1) + own.sum() - shared
    disjoint = (either - shared) / either.clip(1)
    gap = np.fmax(gaps, 0).sum(axis=1) / shared.clip(1)
    return config.disjoint_coefficient * disjoint + config.weight_coefficient * gap


def _surviving_species(
    population: Population, fitness: np.ndarray, config: NeatConfig
) -> tuple[Population, list[np.ndarray]]:
    """Updates the records, and lists the members of each species that goes on, best first."""
    order = np.argsort(-fitness, kind="stable")
    ranked, families = population.species[order], []
    record, stale = population.record.copy(), population.stale_generations.copy()
    for index, first in enumerate(np.sort(np.unique(ranked, return_index=True)[1])):
        members, best = order[ranked == ranked[first]], order[first]
        stale[members] = 0 if fitness[best] > record[best] else stale[best] + 1
        record[members] = max(record[best], fitness[best])
        if stale[best] < config.stagnation_generations or index < config.protected_species:
            families.append(members)
    return population._replace(record=record, stale_generations=stale), families


def _offspring_counts(weights: np.ndarray, total: int) -> np.ndarray:
    """Whole shares of at least one each, which add up to `total`."""
    edges = np.round(weights.cumsum() / weights.sum() * (total - len(weights))).astype(int)
    return 1 + np.diff(edges, prepend=0)


def _speciate(
    old: Population, leaders: np.ndarray, genomes: Genomes, config: NeatConfig
) -> Population:
    """Each genome joins the nearest leader. One that is far from them all founds a species."""
    target = max(1, min(config.target_species, genomes.size // MIN_MEAN_SPECIES_SIZE))
    apart = [distances(genomes, old.genomes.take([leader]), config) for leader in leaders]
    nearest = np.min(apart, axis=0)
    while len(apart) < target and nearest.max() > old.threshold:
        apart.append(distances(genomes, genomes.take([nearest.argmax()]), config))
        nearest = np.minimum(nearest, apart[-1])
    family, founded = np.argmin(apart, axis=0), len(apart) - len(leaders)
    too_few = len(np.unique(family)) < target
    threshold = old.threshold / THRESHOLD_STEP if too_few else old.threshold * THRESHOLD_STEP
    return Population(
        genomes,
        species=np.append(old.species[leaders], old.next_species + np.arange(founded))[family],
        record=np.append(old.record[leaders], np.full(founded, -np.inf))[family],
        stale_generations=np.append(old.stale_generations[leaders], np.zeros(founded, int))[family],
        threshold=float(np.clip(threshold, 1e-3, max(nearest.max(), 1e-3))),
        next_species=old.next_species + founded,
        next_link=old.next_link,
    )
