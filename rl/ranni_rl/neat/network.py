"""Genomes as networks of one size, so that a batch of different ones runs as a single program."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ranni_models.xla import barrier
from ranni_rl.neat.config import ACTIVATIONS
from ranni_rl.neat.genomes import Genomes, Shape

_TANH, _SIGMOID, _RELU = map(ACTIVATIONS.index, ("tanh", "sigmoid", "relu"))


class Networks(NamedTuple):
    """Sources are the inputs, then the hidden nodes in an order in which they can be computed.

    Nodes are those hidden ones, then the outputs. The batch is the last axis, which is the one
    that a CPU vectorises.
    """

    weight: Any  # [source, node, network]
    bias: Any  # [node, network]
    activation: Any


def build_networks(genomes: Genomes, shape: Shape) -> Networks:
    size, hidden = genomes.size, genomes.node.shape[1] - shape.first_hidden
    by_depth = genomes.depth[:, shape.first_hidden :].argsort(axis=1)
    fixed = np.tile(np.arange(shape.first_hidden), (size, 1))
    slots = np.hstack(
        [fixed[:, : shape.inputs], shape.first_hidden + by_depth, fixed[:, shape.inputs :]]
    )
    position = slots.argsort(axis=1)
    rows, links = np.nonzero(genomes.enabled)
    source, target = genomes.source[rows, links], genomes.target[rows, links]
    weight = np.zeros((shape.inputs + hidden, hidden + shape.outputs, size), np.float32)
    weight[position[rows, source], position[rows, target] - shape.inputs, rows] = (
        genomes.weight[rows, links] * genomes.response[rows, target]
    )
    bias, activation = (
        np.take_along_axis(genes, slots[:, shape.inputs :], axis=1).T
        for genes in (genomes.bias, genomes.activation)
    )
    return Networks(weight, bias, activation)


def activate(networks: Networks, inputs: Sequence[Any]) -> Any:
    """From inputs, each [network], to [output, network]. The arrays are NumPy's or JAX's."""
    totals = _output_totals(networks, inputs)
    return _apply_activation(totals, networks.activation[-len(totals) :])


def outputs_on(networks: Networks, inputs: Sequence[Any]) -> Any:
    """`activate(...) > 0.5`, without the cost of the outputs' activations."""
    totals = _output_totals(networks, inputs)
    activation = networks.activation[-len(totals) :]
    return totals > (activation == _TANH) * (math.atanh(0.5) / 2.5) + (activation == _RELU) * 0.5


def _output_totals(networks: Networks, inputs: Sequence[Any]) -> Any:
    totals, hidden = networks.bias, []
    for source, value in enumerate(barrier(list(inputs))):
        totals = totals + networks.weight[source] * value
    totals = barrier(totals)

    def total(nodes: int | slice) -> Any:
        links = enumerate(hidden, len(inputs))
        return sum((networks.weight[source, nodes] * x for source, x in links), totals[nodes])

    for node in range(len(networks.weight) - len(inputs)):
        hidden.append(barrier(_apply_activation(total(node), networks.activation[node])))
    return total(slice(len(hidden), None))


def _apply_activation(total: Any, activation: Any) -> Any:
    """tanh(2.5 z), sigmoid(5 z) or relu, as in neat-python. One tanh serves the first two."""
    xp = total.__array_namespace__()
    tanh = xp.tanh(2.5 * total)
    smooth = xp.where(activation == _SIGMOID, 0.5 + 0.5 * tanh, tanh)
    return xp.where(activation == _RELU, xp.maximum(total, 0), smooth)
