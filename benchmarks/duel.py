"""The duel and its NEAT, beside a plain Python arena and neat-python.

python benchmarks/duel.py [arena] [generation] [xor] [champions]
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

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import neat_peer
from plain_duel import play_networks

from ranni_datasets.console import print_table
from ranni_models.runtime import prepare_jax
from ranni_rl.duel.config import EvolveConfig
from ranni_rl.duel.matches import draw_fixtures, play
from ranni_rl.duel.players import Players, network_shape
from ranni_rl.duel.rules import SIDES
from ranni_rl.neat.config import ACTIVATIONS
from ranni_rl.neat.genomes import Shape
from ranni_rl.neat.network import Networks, express
from ranni_rl.neat.population import breed

CONFIG = EvolveConfig()
RULES, SIZE = CONFIG.rules, 1000
SHAPES = [network_shape(RULES, side) for side in SIDES]
GROWTH_GENERATIONS, TIMED_GENERATIONS = 30, 5


def timed(work: Callable[[], Any]) -> tuple[float, float, Any]:
    """Seconds on the clock, seconds of CPU, and the result."""
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    result = work()
    return time.perf_counter() - wall_s, time.process_time() - cpu_s, result


def as_players(networks: Networks) -> Players:
    return Players(networks, np.zeros(SIZE, np.float32))


def arena() -> None:
    """The same networks and starts. Only ticks before a game's end are counted."""
    rng = np.random.default_rng(0)
    sides = [(neat_peer.grown(x, SIZE, GROWTH_GENERATIONS, CONFIG.neat).genomes, x) for x in SHAPES]
    players = [as_players(express(*side)) for side in sides]
    fixtures = draw_fixtures(rng, RULES, *rng.integers(SIZE, size=(2, 8000)))
    configs = [neat_peer.peer_config(shape, SIZE) for shape in SHAPES]
    pairs = [
        [
            neat_peer.peer_network(genomes, places[game], shape, config)
            for (genomes, shape), places, config in zip(sides, fixtures[:2], configs, strict=True)
        ]
        for game in range(100)
    ]
    play(RULES, *players, fixtures)
    rates = []
    for _ in range(3):
        *ours_s, ends = timed(lambda: play(RULES, *players, fixtures).ends)
        *plain_s, games = timed(
            lambda: [play_networks(RULES, *x, fixtures.start[:, n]) for n, x in enumerate(pairs)]
        )
        rates.append(
            [ends.ticks.sum() / np.array(ours_s), sum(x.ticks for x in games) / np.array(plain_s)]
        )
    same = sum(
        (x.ticks, x.margit.x) == (ends.ticks[n], ends.margit.x[n]) for n, x in enumerate(games)
    )
    rows = [
        (clock, round(ours), round(plain), round(ours / plain))
        for clock, ours, plain in zip(
            ("second", "CPU second"), *np.median(rates, axis=0), strict=True
        )
    ]
    links = np.mean([genomes.enabled.sum(axis=1) for genomes, _ in sides])
    title = f"Arena: {links:.0f} links a network; {same} of {len(games)} games end alike"
    print_table(("ticks per", "ours", "plain Python", "times"), rows, title)


def fitness_of(networks: list[Networks], games: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Each genome plays `games` games, and each game scores both of its fighters."""
    places = [np.concatenate([rng.permutation(SIZE) for _ in range(games)]) for _ in SIDES]
    ends = play(RULES, *map(as_players, networks), draw_fixtures(rng, RULES, *places)).ends
    return [
        np.bincount(own, sum(CONFIG.fitness.terms(RULES, ends, side).values())) / games
        for side, own in zip(SIDES, places, strict=True)
    ]


def packed(genomes: list[Any], shape: Shape, config: neat.Config) -> Networks:
    """neat-python's genomes as our arrays. Hidden nodes that do not fit are left out."""
    hidden = CONFIG.neat.max_hidden
    weight = np.zeros((SIZE, shape.inputs + hidden, hidden + shape.outputs), np.float32)
    bias = np.zeros((SIZE, hidden + shape.outputs), np.float32)
    for row, genome in enumerate(genomes[:SIZE]):
        nodes = neat.nn.FeedForwardNetwork.create(genome, config).node_evals
        inner = [node[0] for node in nodes if node[0] >= shape.outputs][:hidden]
        sources = {key: x for x, key in enumerate(config.genome_config.input_keys + inner)}
        targets = {key: x for x, key in enumerate(inner)} | {
            x: hidden + x for x in range(shape.outputs)
        }
        for key, _, _, own_bias, response, links in (x for x in nodes if x[0] in targets):
            bias[row, targets[key]] = own_bias
            for source, strength in (link for link in links if link[0] in sources):
                weight[row, sources[source], targets[key]] = strength * response
    activation = np.full(bias.T.shape, ACTIVATIONS.index("tanh"), np.int8)
    return Networks(np.moveaxis(weight, 0, -1), bias.T, activation)


def generation() -> None:
    """Both breed networks of about the same size, and play them in our arena."""
    rng = np.random.default_rng(0)
    ours = [neat_peer.grown(shape, SIZE, GROWTH_GENERATIONS, CONFIG.neat) for shape in SHAPES]
    share = ours[0].genomes.enabled.sum() / SIZE / (SHAPES[0].inputs * SHAPES[0].outputs)
    random.seed(0)
    theirs = [
        neat.Population(neat_peer.peer_config(shape, SIZE, "tanh", f"partial_direct {share:.3f}"))
        for shape in SHAPES
    ]
    for peer in theirs:
        peer.config.no_fitness_termination = True

    def our_generation(games: int) -> None:
        sides = list(zip(ours, SHAPES, strict=True))
        scores = fitness_of([express(x.genomes, shape) for x, shape in sides], games, rng)
        ours[:] = [
            breed(rng, x, score, shape, CONFIG.neat)
            for (x, shape), score in zip(sides, scores, strict=True)
        ]

    def their_generation(games: int) -> None:
        genomes = [list(x.population.values()) for x in theirs]
        networks = list(map(packed, genomes, SHAPES, [x.config for x in theirs]))
        for peer, own, scores in zip(
            theirs, genomes, fitness_of(networks, games, rng), strict=True
        ):
            for genome, score in zip(own, np.resize(scores, len(own)).tolist(), strict=True):
                genome.fitness = score
            peer.run(lambda *_: None, 1)

    our_generation(1)
    rows = []
    for games in (1, 3, CONFIG.panel_size):
        times_s = [
            [timed(partial(step, games))[0] for step in (our_generation, their_generation)]
            for _ in range(TIMED_GENERATIONS)
        ]
        ours_s, theirs_s = np.median(times_s, axis=0)
        species = len(set(ours[0].species)), len(theirs[0].species.species)
        rows.append(
            (games, round(ours_s, 3), round(theirs_s, 3), round(theirs_s / ours_s, 1), species)
        )
    header = ("games a genome", "ours (s)", "neat-python (s)", "times", "species")
    print_table(header, rows, f"A generation of {SIZE:,} a side")


def peer_generations_to_xor(seed: int) -> int | None:
    def score(genomes: list[tuple[int, Any]], config: neat.Config) -> None:
        for _, genome in genomes:
            network = neat.nn.FeedForwardNetwork.create(genome, config)
            genome.fitness = 4 - sum((network.activate(x)[0] - y) ** 2 for x, y in cases)

    cases = list(zip(neat_peer.XOR_INPUTS.tolist(), neat_peer.XOR_OUTPUTS.tolist(), strict=True))
    random.seed(seed)
    population = neat.Population(neat_peer.peer_config(Shape(2, 1), neat_peer.XOR_POPULATION))
    best = population.run(score, neat_peer.XOR_LIMIT)
    return population.generation + 1 if best.fitness >= neat_peer.XOR_SOLVED else None


def xor() -> None:
    rows = []
    for name, solve in (
        ("ours", neat_peer.generations_to_xor),
        ("neat-python", peer_generations_to_xor),
    ):
        wall_s, _, found = timed(partial(list, map(solve, range(100))))
        solved = [generations for generations in found if generations]
        rows.append((name, len(solved), statistics.median(solved), max(solved), round(wall_s, 1)))
    print_table(("", "solved", "median generations", "most", "seconds"), rows, "XOR, 100 seeds")


def champions() -> None:
    """`rl evolve` as a user runs it. It prints its own table."""
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("rl"), "evolve"]
        wall_s = timed(partial(subprocess.run, command, cwd=folder, check=True))[0]
    print(f"rl evolve took {wall_s:.0f} s.")


if __name__ == "__main__":
    prepare_jax()
    parts = {part.__name__: part for part in (arena, generation, xor, champions)}
    for name in sys.argv[1:] or parts:
        parts[name]()
