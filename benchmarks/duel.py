"""The duel's speed, and our NEAT beside neat-python.

python benchmarks/duel.py [arena] [breeding] [xor] [champions]
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import neat
import numpy as np
from measure import print_table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import neat_peer

from ranni_models.runtime import prepare_jax
from ranni_rl.duel.config import EvolveConfig
from ranni_rl.duel.matches import draw_matchups, play
from ranni_rl.duel.players import Players, network_shape
from ranni_rl.duel.rules import SIDES
from ranni_rl.neat.config import NeatConfig
from ranni_rl.neat.genomes import EMPTY, Shape
from ranni_rl.neat.network import build_networks
from ranni_rl.neat.population import breed, initial_population

CONFIG = EvolveConfig()
RULES, SIZE = CONFIG.rules, 1000
SHAPES = [network_shape(RULES, side) for side in SIDES]
GROWTH_GENERATIONS, TIMED_GENERATIONS = 30, 5
XOR_SEEDS = 20


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Seconds, and the result."""
    started_s = time.perf_counter()
    result = work()
    return time.perf_counter() - started_s, result


def arena() -> None:
    """Only ticks before a game's end are counted."""
    rng = np.random.default_rng(0)
    sides = [(neat_peer.grown(x, SIZE, GROWTH_GENERATIONS, CONFIG.neat).genomes, x) for x in SHAPES]
    players = [Players(build_networks(*side), np.zeros(SIZE, np.float32)) for side in sides]
    matchups = draw_matchups(rng, RULES, *rng.integers(SIZE, size=(2, 8000)))
    games = partial(play, RULES, *players, matchups)
    ticks = games().ends.ticks.sum()  # compiles
    seconds = statistics.median(timed(games)[0] for _ in range(3))
    links = np.mean([genomes.enabled.sum(axis=1) for genomes, _ in sides])
    print_table(("Links a network", "Ticks a second"), [(round(links), f"{ticks / seconds:,.0f}")])


def with_our_rates(peer: neat.Config, ours: NeatConfig) -> neat.Config:
    """Every rate of mutation and selection that both libraries have."""
    genes = peer.genome_config
    genes.conn_add_prob, genes.conn_delete_prob = ours.add_link_prob, ours.delete_link_prob
    genes.node_add_prob, genes.node_delete_prob = ours.add_node_prob, ours.delete_node_prob
    for gene in ("weight", "bias", "response"):
        setattr(genes, f"{gene}_mutate_rate", ours.perturb_prob)
        setattr(genes, f"{gene}_mutate_power", ours.perturb_scale)
        setattr(genes, f"{gene}_replace_rate", ours.replace_prob)
    peer.reproduction_config.elitism = ours.elites
    peer.reproduction_config.survival_threshold = ours.survival_share
    peer.stagnation_config.max_stagnation = ours.stagnation_generations
    return peer


def breeding() -> None:
    """From the same scores to the next generation. One species is neat-python's cheapest case."""
    rng, shape = np.random.default_rng(0), SHAPES[0]
    config = CONFIG.neat.model_copy(update={"target_species": 1, "initial_threshold": 1e9})
    ours = initial_population(rng, SIZE, shape, config)
    random.seed(0)
    links = f"partial_direct {config.initial_link_prob}"
    peer = with_our_rates(neat_peer.peer_config(shape, SIZE, "tanh", links), config)
    peer.species_set_config.compatibility_threshold = config.initial_threshold
    theirs, times_s = neat.Population(peer), []

    def their_breeding() -> None:
        theirs.population = theirs.reproduction.reproduce(peer, theirs.species, SIZE, len(times_s))
        theirs.species.speciate(peer, theirs.population, len(times_s))

    for _ in range(TIMED_GENERATIONS):
        scores = rng.random(SIZE)
        for genome, score in zip(theirs.population.values(), scores.tolist(), strict=True):
            genome.fitness = score
        ours_s, ours = timed(partial(breed, rng, ours, scores, shape, config))
        times_s.append((ours_s, timed(their_breeding)[0]))
    assert len(set(ours.species)) == len(theirs.species.species) == 1
    our_links = (ours.genomes.link != EMPTY).sum() / SIZE
    their_links = np.mean([len(genome.connections) for genome in theirs.population.values()])
    ours_ms, theirs_ms = 1000 * np.median(times_s, axis=0)
    rows = [
        (name, f"{links:.0f}", f"{ms:.1f}", f"{ms / ours_ms:.1f}")
        for name, links, ms in (
            ("Ours", our_links, ours_ms),
            ("neat-python", their_links, theirs_ms),
        )
    ]
    print_table((f"Breeding {SIZE:,} genomes", "Links a genome", "Milliseconds", "Ratio"), rows)


def peer_generations_to_xor(seed: int, rates: NeatConfig | None = None) -> int | None:
    def score(genomes: list[tuple[int, Any]], config: neat.Config) -> None:
        for _, genome in genomes:
            network = neat.nn.FeedForwardNetwork.create(genome, config)
            genome.fitness = 4 - sum((network.activate(x)[0] - y) ** 2 for x, y in cases)

    cases = list(zip(neat_peer.XOR_INPUTS.tolist(), neat_peer.XOR_OUTPUTS.tolist(), strict=True))
    random.seed(seed)
    config = neat_peer.peer_config(Shape(2, 1), neat_peer.XOR_POPULATION)
    population = neat.Population(with_our_rates(config, rates) if rates else config)
    best = population.run(score, neat_peer.XOR_LIMIT)
    return population.generation + 1 if best.fitness >= neat_peer.XOR_SOLVED else None


def xor() -> None:
    """A seed that is not solved counts as the limit of generations."""
    rows = []
    for name, solve in (
        ("Ours", neat_peer.generations_to_xor),
        ("neat-python, with its example's rates", peer_generations_to_xor),
        ("neat-python, with ours", partial(peer_generations_to_xor, rates=NeatConfig())),
    ):
        found = [solve(seed) for seed in range(XOR_SEEDS)]
        median = statistics.median(generations or neat_peer.XOR_LIMIT for generations in found)
        rows.append((name, sum(map(bool, found)), median))
    print_table((f"XOR, {XOR_SEEDS} seeds", "Solved", "Median generations"), rows)


def champions() -> None:
    """`rl evolve` as a user runs it. It prints its own table."""
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("rl"), "evolve"]
        wall_s = timed(partial(subprocess.run, command, cwd=folder, check=True))[0]
    print(f"rl evolve took {wall_s:.0f} s.")


if __name__ == "__main__":
    prepare_jax()
    parts = {part.__name__: part for part in (arena, breeding, xor, champions)}
    for name in sys.argv[1:] or parts:
        parts[name]()
