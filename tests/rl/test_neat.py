"""The array NEAT, against neat-python and against slow loops over its genes."""

import statistics

import numpy as np
import pytest
from neat_peer import generations_to_xor, grown, peer_config, peer_network

from ranni_rl.neat.config import NeatConfig
from ranni_rl.neat.genomes import EMPTY, Shape
from ranni_rl.neat.network import activate, build_networks, outputs_on
from ranni_rl.neat.population import breed, distances, initial_population
from ranni_rl.neat.variation import cross, mix_links

SHAPE = Shape(4, 3)
CONFIG = NeatConfig(
    max_hidden=5,
    max_links=24,
    mix_prob=0.5,
    add_node_prob=0.5,
    delete_node_prob=0.1,
    change_activation_prob=0.5,
)


@pytest.fixture(scope="module")
def population():
    return grown(SHAPE, 120, 25, CONFIG)


def links_of(genomes, row):
    """Innovation number to source node, target node and weight."""
    one = genomes.take(row)
    return {
        one.link[slot]: (one.node[one.source[slot]], one.node[one.target[slot]], one.weight[slot])
        for slot in np.flatnonzero(one.link != EMPTY)
    }


def test_networks_give_the_outputs_of_neat_python(population):
    genomes, peer = population.genomes, peer_config(SHAPE, 10)
    between_hidden = np.minimum(genomes.source, genomes.target) >= SHAPE.first_hidden
    assert (between_hidden & genomes.enabled).any() and len(np.unique(genomes.activation)) == 3
    inputs = np.random.default_rng(0).normal(size=(SHAPE.inputs, genomes.size)).astype(np.float32)
    expected = np.transpose(
        [peer_network(genomes, row, SHAPE, peer).activate(x) for row, x in enumerate(inputs.T)]
    )
    networks = build_networks(genomes, SHAPE)
    np.testing.assert_allclose(activate(networks, inputs), expected, atol=1e-4, rtol=1e-4)
    assert (outputs_on(networks, inputs) == (expected > 0.5)).all()


def test_an_innovation_number_stands_for_one_link_and_no_genome_loops(population):
    genomes, ends = population.genomes, {}
    for row in range(genomes.size):
        one, links = genomes.take(row), links_of(genomes, row)
        present, nodes = one.link != EMPTY, one.node[one.node != EMPTY]
        assert len({link[:2] for link in links.values()}) == present.sum()
        assert len(set(nodes)) == len(nodes) and not (one.enabled & ~present).any()
        assert (one.depth[one.source] < one.depth[one.target])[present].all()
        for number, (source, target, _) in links.items():
            assert EMPTY not in (source, target) and 0 <= number < population.next_link
            assert ends.setdefault(number, (source, target)) == (source, target)
    assert len(set(ends.values())) == len(ends) > SHAPE.inputs * SHAPE.outputs


def test_a_child_has_the_fitter_parents_links_with_weights_from_either(population):
    mothers = population.genomes
    fathers = mothers.take(np.arange(mothers.size)[::-1])
    children, paternal = cross(np.random.default_rng(0), mothers, fathers), []
    for row in range(mothers.size):
        child, mother, father = (links_of(x, row) for x in (children, mothers, fathers))
        assert child.keys() == mother.keys()
        for number, link in child.items():
            assert link in (mother[number], father.get(number))
            if father.get(number, mother[number]) != mother[number]:
                paternal.append(link == father[number])
    assert 0.4 < np.mean(paternal) < 0.6


def test_mixing_fully_gives_the_other_parents_direct_links_and_keeps_the_hidden_ones():
    has_space = grown(SHAPE, 40, 10, CONFIG.model_copy(update={"max_links": 64})).genomes
    children, fathers = has_space.take(np.arange(40)), has_space.take(np.arange(40)[::-1])
    mix_links(np.random.default_rng(0), children, fathers, SHAPE, 1)
    direct = set(range(SHAPE.inputs * SHAPE.outputs))
    for row in range(40):
        child, mother, father = (links_of(x, row) for x in (children, has_space, fathers))
        assert child.keys() == (mother.keys() - direct) | (father.keys() & direct)
        assert all(link == (father | mother)[number] for number, link in child.items())
    assert (children.link != has_space.link).any()


def test_distance_agrees_with_a_loop_over_genes(population):
    genomes = population.genomes
    first, expected = links_of(genomes, 0), []
    for other in (links_of(genomes, row) for row in range(genomes.size)):
        gaps = [abs(first[number][2] - other[number][2]) for number in first.keys() & other.keys()]
        disjoint = len(first.keys() ^ other.keys()) / len(first.keys() | other.keys())
        expected.append(disjoint + CONFIG.weight_coefficient * np.mean(gaps or 0))
    np.testing.assert_allclose(distances(genomes, genomes.take([0]), CONFIG), expected, atol=1e-5)


@pytest.mark.parametrize("size", [1, 2, 7, 150])
@pytest.mark.parametrize("changes", [{}, {"elites": 10, "initial_link_prob": 0, "max_links": 4}])
def test_the_size_is_steady_and_the_best_survives_whatever_the_fitness(size, changes):
    rng, config = np.random.default_rng(0), CONFIG.model_copy(update=changes)
    population, species = initial_population(rng, size, SHAPE, config), []
    for generation in range(30):
        fitness = -1000 * rng.random(size) * (generation % 5 > 0)
        best = population.genomes.weight[fitness.argmax()]
        population = breed(rng, population, fitness, SHAPE, config)
        assert population.genomes.size == size
        assert (population.genomes.weight == best).all(axis=1).any()
        species.append(len(set(population.species)))
    assert max(species) <= config.target_species
    assert size < 150 or np.mean(species[15:]) >= 5


def test_a_species_that_stops_improving_dies_unless_it_is_among_the_best(population):
    old = np.unique(population.species)
    stale = population._replace(
        record=np.full(120, 1e9), stale_generations=np.full(120, CONFIG.stagnation_generations)
    )
    bred = breed(np.random.default_rng(0), stale, 1.0 * population.species, SHAPE, CONFIG)
    assert len(old) > 4 and set(bred.species) & set(old) == set(old[-CONFIG.protected_species :])


def test_xor_is_solved():
    generations = [generations_to_xor(seed) for seed in range(5)]
    assert None not in generations and statistics.median(generations) <= 50
