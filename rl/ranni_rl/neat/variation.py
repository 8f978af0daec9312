"""Crossover and mutation, of every child at once."""

import numpy as np
from numpy.random import Generator

from ranni_rl.neat.config import ACTIVATIONS, NeatConfig
from ranni_rl.neat.genomes import EMPTY, UNNUMBERED, Genomes, Shape, align

RESPONSE_SCALE = 0.2  # A response multiplies all of a node's weights, so it changes gently.


def cross(rng: Generator, fitter: Genomes, other: Genomes) -> Genomes:
    """The fitter parent's structure. A gene that both have comes from either."""
    genes = {}
    for numbers, names in (
        ("node", ("bias", "response", "activation")),
        ("link", ("weight", "enabled")),
    ):
        shared, index = align(getattr(fitter, numbers), getattr(other, numbers))
        swapped = shared & rng.integers(2, size=shared.shape, dtype=bool)
        for name in names:
            genes[name] = np.where(swapped, getattr(other, name).take(index), getattr(fitter, name))
    return fitter._replace(**genes)


def mix_links(rng: Generator, child: Genomes, other: Genomes, shape: Shape, prob: float) -> None:
    """Let some links from inputs to outputs be present or absent as they are in `other`.

    Under noisy fitness the fitter parent is hardly better. Without this, two useful links that
    arose in different genomes could never be combined.
    """

    def chosen(own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        direct = (own != EMPTY) & (own < shape.inputs * shape.outputs)
        return direct & ~align(own, theirs)[0] & (rng.random(own.shape, np.float32) < prob)

    lost, gained = chosen(child.link, other.link), chosen(other.link, child.link)
    child.link[lost], child.enabled[lost] = EMPTY, False
    free = child.link == EMPTY
    gained &= gained.cumsum(axis=1) <= free.sum(axis=1, keepdims=True)
    free &= free.cumsum(axis=1) <= gained.sum(axis=1, keepdims=True)
    for name in ("link", "source", "target", "weight", "enabled"):
        getattr(child, name)[free] = getattr(other, name)[gained]


def mutate(rng: Generator, genomes: Genomes, shape: Shape, config: NeatConfig) -> Genomes:
    """Changed copies, whose new links still need `number_links`."""
    children = Genomes(*(genes.copy() for genes in genomes))
    _perturb(rng, children.weight, config, config.max_weight)
    _perturb(rng, children.bias, config, config.max_bias)
    _perturb(rng, children.response, config, config.max_weight, centre=1, scale=RESPONSE_SCALE)

    def some(prob: float) -> np.ndarray:
        return np.flatnonzero(rng.random(children.size) < prob)

    rows, slots = _pick(rng, some(config.toggle_link_prob), children.link != EMPTY)
    children.enabled[rows, slots] ^= True
    rows, slots = _pick(rng, some(config.delete_link_prob), children.link != EMPTY)
    children.link[rows, slots], children.enabled[rows, slots] = EMPTY, False
    computed = (children.node != EMPTY) & (children.depth > 0)
    rows, slots = _pick(rng, some(config.change_activation_prob), computed)
    choices = [ACTIVATIONS.index(name) for name in config.activations]
    children.activation[rows, slots] = rng.choice(choices, len(rows))
    _delete_nodes(rng, children, some(config.delete_node_prob), shape)
    _split_links(rng, children, some(config.add_node_prob), shape, choices[0])
    _add_links(rng, children, some(config.add_link_prob))
    return children


def _perturb(
    rng: Generator,
    values: np.ndarray,
    config: NeatConfig,
    limit: float,
    centre: float = 0,
    scale: float = 1,
) -> None:
    flat, draw = values.reshape(-1), rng.random(values.size, np.float32)
    nudged = np.flatnonzero(draw < config.perturb_prob)
    flat[nudged] += scale * config.perturb_scale * rng.standard_normal(len(nudged), np.float32)
    replaced = np.flatnonzero(draw >= 1 - config.replace_prob)
    flat[replaced] = centre + scale * rng.standard_normal(len(replaced), np.float32)
    flat.clip(-limit, limit, out=flat)


def _pick(rng: Generator, rows: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of `rows` that have an allowed slot, and a random one for each."""
    rows = rows[allowed[rows].any(axis=1)]
    return rows, _any_of(rng, allowed[rows])


def _any_of(rng: Generator, allowed: np.ndarray) -> np.ndarray:
    return (rng.random(allowed.shape, np.float32) + 2 * allowed).argmax(axis=1)


def _delete_nodes(rng: Generator, genomes: Genomes, rows: np.ndarray, shape: Shape) -> None:
    rows, slots = _pick(rng, rows, genomes.node >= shape.first_hidden)
    genomes.node[rows, slots] = EMPTY
    cut = (genomes.source[rows] == slots[:, None]) | (genomes.target[rows] == slots[:, None])
    genomes.link[rows] = np.where(cut, EMPTY, genomes.link[rows])
    genomes.enabled[rows] &= ~cut


def _split_links(
    rng: Generator, genomes: Genomes, rows: np.ndarray, shape: Shape, activation: int
) -> None:
    """A node is numbered after the link that it splits, so the same split is the same node."""
    has_space = (genomes.node == EMPTY).any(axis=1) & ((genomes.link == EMPTY).sum(axis=1) >= 2)
    rows, links = _pick(rng, rows[has_space[rows]], genomes.enabled)
    number = shape.first_hidden + genomes.link[rows, links]
    source, target = genomes.source[rows, links], genomes.target[rows, links]
    low, high = genomes.depth[rows, source], genomes.depth[rows, target]
    depth = low + (high - low) * rng.uniform(0.3, 0.7, len(rows)).astype(np.float32)
    valid = (genomes.node[rows] != number[:, None]).all(axis=1) & (low < depth) & (depth < high)
    rows, links, source, target = (x[valid] for x in (rows, links, source, target))
    slots = (genomes.node[rows] == EMPTY).argmax(axis=1)
    new = rows, slots
    genomes.node[new], genomes.depth[new] = number[valid], depth[valid]
    genomes.bias[new], genomes.response[new], genomes.activation[new] = 0, 1, activation
    genomes.enabled[rows, links] = False
    _connect(genomes, rows, source, slots, np.ones(len(rows)))
    _connect(genomes, rows, slots, target, genomes.weight[rows, links])


def _add_links(rng: Generator, genomes: Genomes, rows: np.ndarray) -> None:
    rows = rows[(genomes.link[rows] == EMPTY).any(axis=1)]
    present, depth = genomes.node[rows] != EMPTY, genomes.depth[rows]
    target = _any_of(rng, present & (depth > 0))
    allowed = present & (depth < genomes.depth[rows, target][:, None])
    row, link = np.nonzero(
        (genomes.link[rows] != EMPTY) & (genomes.target[rows] == target[:, None])
    )
    allowed[row, genomes.source[rows[row], link]] = False
    able, source = _pick(rng, np.arange(len(rows)), allowed)
    _connect(genomes, rows[able], source, target[able], rng.standard_normal(len(able)))


def _connect(
    genomes: Genomes, rows: np.ndarray, source: np.ndarray, target: np.ndarray, weight: np.ndarray
) -> None:
    new = rows, (genomes.link[rows] == EMPTY).argmax(axis=1)
    genomes.link[new], genomes.enabled[new] = UNNUMBERED, True
    genomes.source[new], genomes.target[new], genomes.weight[new] = source, target, weight
