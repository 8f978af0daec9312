"""neat-python as a reference: its settings, and its networks for our genomes."""

import tempfile
from pathlib import Path

import neat
import numpy as np

from ranni_rl.neat.config import ACTIVATIONS, NeatConfig
from ranni_rl.neat.genomes import EMPTY, Shape
from ranni_rl.neat.network import activate, build_networks
from ranni_rl.neat.population import breed, initial_population

XOR_INPUTS = np.float32([[0, 0], [0, 1], [1, 0], [1, 1]])
XOR_OUTPUTS = np.float32([0, 1, 1, 0])
XOR_SOLVED, XOR_LIMIT, XOR_POPULATION = 3.9, 300, 150


# The settings of neat-python's XOR example.
_NUMERIC_KEYS = "init_mean init_stdev mutate_power mutate_rate replace_rate max_value min_value"
_NUMERIC_GENES = {
    "bias": "0 1 0.5 0.7 0.1 30 -30",
    "weight": "0 1 0.5 0.8 0.1 30 -30",
    "response": "1 0 0 0 0 30 -30",
}
_SETTINGS = """
[NEAT] pop_size={size} fitness_criterion=max fitness_threshold=3.9 reset_on_extinction=false
no_fitness_termination=false
[DefaultSpeciesSet] compatibility_threshold=3
[DefaultStagnation] species_fitness_func=max max_stagnation=20 species_elitism=2
[DefaultReproduction] elitism=2 survival_threshold=0.2 min_species_size=2
[DefaultGenome] num_inputs={shape.inputs} num_outputs={shape.outputs} num_hidden=0 feed_forward=true
activation_default={activation} activation_mutate_rate=0 activation_options={activation}
aggregation_default=sum aggregation_mutate_rate=0 aggregation_options=sum
compatibility_disjoint_coefficient=1 compatibility_weight_coefficient=0.5
conn_add_prob=0.5 conn_delete_prob=0.5 node_add_prob=0.2 node_delete_prob=0.2
enabled_default=true enabled_mutate_rate=0.01 enabled_rate_to_true_add=0 enabled_rate_to_false_add=0
single_structural_mutation=false structural_mutation_surer=default
"""


def peer_config(shape, size, activation="sigmoid", connection="full_direct"):
    lines = _SETTINGS.format(size=size, shape=shape, activation=activation).split()
    lines.append(f"initial_connection={connection}")
    for gene, values in _NUMERIC_GENES.items():
        keys = zip(_NUMERIC_KEYS.split(), values.split(), strict=True)
        lines += [f"{gene}_init_type=gaussian", *(f"{gene}_{key}={value}" for key, value in keys)]
    kinds = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "neat.ini").write_text("\n".join(lines))
        return neat.Config(neat.DefaultGenome, *kinds, str(path))


def peer_network(genomes, row, shape, config):
    """neat-python's own network for one of our genomes. Its inputs have the keys -1, -2 and on."""
    one, genome = genomes.take(row), neat.DefaultGenome(row)
    keys = [
        -1 - slot if slot < shape.inputs else slot - shape.inputs for slot in range(len(one.node))
    ]
    for slot in np.flatnonzero(one.node >= shape.inputs):
        node = genome.nodes[keys[slot]] = neat.genes.DefaultNodeGene(keys[slot])
        node.bias, node.response = float(one.bias[slot]), float(one.response[slot])
        node.activation, node.aggregation = ACTIVATIONS[one.activation[slot]], "sum"
    for slot in np.flatnonzero(one.link != EMPTY):
        key = keys[one.source[slot]], keys[one.target[slot]]
        link = genome.connections[key] = neat.genes.DefaultConnectionGene(key, int(one.link[slot]))
        link.weight, link.enabled = float(one.weight[slot]), bool(one.enabled[slot])
    return neat.nn.FeedForwardNetwork.create(genome, config)


def grown(shape, size, generations, config, seed=0):
    """A population that has been bred for the size of its networks."""
    rng = np.random.default_rng(seed)
    population = initial_population(rng, size, shape, config)
    for _ in range(generations):
        genomes = population.genomes
        fitness = (genomes.node != EMPTY).sum(axis=1) + 3 * rng.random(size)
        population = breed(rng, population, fitness, shape, config)
    return population


def generations_to_xor(seed, **changes):
    """By neat-python's measure and with its activation. None if the limit comes first."""
    rng, shape = np.random.default_rng(seed), Shape(2, 1)
    config = NeatConfig(**{"activations": ("sigmoid",), "max_links": 32} | changes)
    population = initial_population(rng, XOR_POPULATION, shape, config)
    for generation in range(1, XOR_LIMIT + 1):
        networks = build_networks(population.genomes, shape)
        answers = np.stack([activate(networks, case)[0] for case in XOR_INPUTS], axis=1)
        fitness = 4 - ((answers - XOR_OUTPUTS) ** 2).sum(axis=1)
        if fitness.max() >= XOR_SOLVED:
            return generation
        population = breed(rng, population, fitness, shape, config)
    return None
