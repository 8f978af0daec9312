"""Genomes as padded arrays, a row for each, and the innovation numbers that align them."""

from typing import Any, NamedTuple, Self

import numpy as np

from ranni_rl.neat.config import ACTIVATIONS, NeatConfig

EMPTY = -1  # the number of a slot that holds no gene
UNNUMBERED = -2  # that of a new link, until `number_links`


class Shape(NamedTuple):
    inputs: int
    outputs: int

    @property
    def first_hidden(self) -> int:
        return self.inputs + self.outputs


class Genomes(NamedTuple):
    """Node slots hold the inputs, the outputs, and then the hidden nodes."""

    node: np.ndarray  # [genome, node slot]: its innovation number
    depth: np.ndarray  # 0 for inputs and 1 for outputs. Links only go deeper, so none can loop.
    bias: np.ndarray
    response: np.ndarray
    activation: np.ndarray  # an index into ACTIVATIONS
    link: np.ndarray  # [genome, link slot]: its innovation number
    source: np.ndarray  # a node slot
    target: np.ndarray
    weight: np.ndarray
    enabled: np.ndarray

    @property
    def size(self) -> int:
        return len(self.node)

    def take(self, rows: Any) -> Self:
        return type(self)(*(genes.take(rows, axis=0) for genes in self))


def joined(*parts: Genomes) -> Genomes:
    return Genomes(*map(np.concatenate, zip(*parts, strict=True)))


def initial_genomes(
    rng: np.random.Generator, size: int, shape: Shape, config: NeatConfig
) -> Genomes:
    """No hidden nodes. The link from input i to output o has the number i x outputs + o."""
    nodes, links = (size, shape.first_hidden + config.max_hidden), (size, config.max_links)
    bias_spread = min(1, config.max_bias / 3)
    slot, direct = np.arange(nodes[1], dtype=np.int32), shape.inputs * shape.outputs
    draws = rng.random((size, max(direct, config.max_links)))
    draws[:, direct:] = 1
    numbers = draws.argsort(axis=1)[:, : config.max_links].astype(np.int32)
    present = np.take_along_axis(draws, numbers, axis=1) < config.initial_link_prob
    return Genomes(
        node=np.tile(np.where(slot < shape.first_hidden, slot, EMPTY), (size, 1)),
        depth=np.tile(slot >= shape.inputs, (size, 1)).astype(np.float32),
        bias=config.initial_bias + bias_spread * rng.standard_normal(nodes, np.float32),
        response=np.ones(nodes, np.float32),
        activation=np.full(nodes, ACTIVATIONS.index(config.activations[0]), np.int8),
        link=np.where(present, numbers, EMPTY),
        source=(numbers // shape.outputs * present).astype(np.int16),
        target=(shape.inputs + numbers % shape.outputs).astype(np.int16),
        weight=rng.standard_normal(links, np.float32),
        enabled=present,
    )


def number_links(genomes: Genomes, shape: Shape, next_number: int) -> int:
    """Number the new links in place, and return the next unused number.

    A link between the same two nodes as another in `genomes` is the same innovation.
    """
    rows, slots = np.nonzero(genomes.link != EMPTY)
    source, target = (
        genomes.node[rows, ends[rows, slots]].astype(np.int64)
        for ends in (genomes.source, genomes.target)
    )
    numbers = genomes.link[rows, slots]
    direct = np.maximum(source, target) < shape.first_hidden
    numbers[direct] = (source * shape.outputs + target - shape.inputs)[direct]
    pairs, pair = np.unique((source << 32 | target)[~direct], return_inverse=True)
    known = np.full(len(pairs), UNNUMBERED, np.int32)
    np.maximum.at(known, pair, numbers[~direct])
    novel = np.flatnonzero(known == UNNUMBERED)
    known[novel] = next_number + np.arange(len(novel))
    numbers[~direct] = np.where(numbers[~direct] == UNNUMBERED, known[pair], numbers[~direct])
    genomes.link[rows, slots] = numbers
    return next_number + len(novel)


def align(numbers: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether the same row of `others` has each gene too, and its flat index there."""
    rows = np.arange(len(numbers))[:, None]
    order = (others.argsort(axis=1) + rows * others.shape[1]).ravel()
    keys, wanted = (others + (rows << 32)).ravel()[order], numbers + (rows << 32)
    index = keys.searchsorted(wanted).clip(max=len(keys) - 1)
    return (keys[index] == wanted) & (numbers != EMPTY), order[index]
