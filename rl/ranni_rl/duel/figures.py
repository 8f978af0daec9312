"""Charts of an evolution: its progress, its species and its champions' networks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ranni_datasets.ui.charts import BLUE, GREEN, GREY, RED, chart, panels
from ranni_datasets.ui.page import Section
from ranni_rl.duel.config import EvolveConfig
from ranni_rl.duel.observations import INPUTS
from ranni_rl.duel.players import SCRIPTS
from ranni_rl.duel.rules import SIDES
from ranni_rl.duel.run_folder import Checkpoint
from ranni_rl.neat.config import ACTIVATIONS
from ranni_rl.neat.genomes import EMPTY, Genomes

MAX_POINTS = 300
History = Sequence[dict[str, Any]]


def evolution_sections(
    config: EvolveConfig, checkpoint: Checkpoint, history: History
) -> list[Section]:
    history = history[:: -(1 + len(history) // MAX_POINTS)][::-1]
    fitness = (
        "Fitness is earned against opponents that improve too, so it need not rise. The champions' "
        "wins against the fixed scripts show the progress."
    )
    wiring = "Blue links have positive weights, and red ones negative. Thicker is larger."
    figure, grid = panels(2, width_in=11, height_in=5, columns=2)
    for axes, side in zip(grid, SIDES, strict=True):
        _network(axes, checkpoint.camps[side].hall.take(0), config.rules.buttons(side))
        axes.set_title(side.capitalize())
    return [
        Section("Fitness", [fitness], chart=chart(_progress(history))),
        Section("Species", ["Each band is one species."], chart=chart(_species(history))),
        Section(
            f"The champions of generation {checkpoint.generation}", [wiring], chart=chart(figure)
        ),
    ]


def _progress(history: History) -> Figure:
    figure, grid = panels(4, width_in=11, height_in=2.3, columns=2)
    numbers = [row["generation"] for row in history]
    style: Any = {"marker": "." if len(numbers) < 30 else None, "linewidth": 1.2}
    for side, upper, lower in zip(SIDES, grid[:2], grid[2:], strict=True):
        for name, colour in (("best", BLUE), ("mean", GREY)):
            values = [row[side][f"{name}_fitness"] for row in history]
            upper.plot(numbers, values, color=colour, label=name, **style)
        for script, colour in zip(SCRIPTS, (GREY, GREEN, RED), strict=True):
            values = [row[side]["win_rates"][script] for row in history]
            lower.plot(numbers, values, color=colour, label=script, **style)
        upper.set(title=f"{side.capitalize()}: fitness")
        lower.set(title="the champion's win rate", xlabel="generation", ylim=(-0.03, 1.03))
    for axes in grid:
        axes.locator_params(axis="x", integer=True)
    for axes in grid[1::2]:
        axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _species(history: History) -> Figure:
    figure, grid = panels(2, width_in=11, height_in=2.3, columns=2)
    numbers = np.array([row["generation"] for row in history])
    for axes, side in zip(grid, SIDES, strict=True):
        size_tables, floor = [row[side]["species"] for row in history], np.zeros(len(history))
        for species in sorted(
            {species for sizes_by_species in size_tables for species in sizes_by_species}, key=int
        ):
            sizes = np.array([sizes_by_species.get(species, 0) for sizes_by_species in size_tables])
            alive = np.convolve(sizes, [1, 1, 1])[1:-1] > 0
            axes.fill_between(
                numbers, floor, floor + sizes, where=alive.tolist(), alpha=0.8, linewidth=0
            )
            floor = floor + sizes
        axes.set(title=side.capitalize(), xlabel="generation", ylabel="genomes")
        axes.locator_params(axis="x", integer=True)
    return figure


def _network(axes: Axes, genome: Genomes, buttons: Sequence[str]) -> None:
    names = [*INPUTS, *buttons]
    hidden = [
        slot
        for slot in np.argsort(genome.depth)
        if slot >= len(names) and genome.node[slot] != EMPTY
    ]
    columns = range(len(INPUTS)), range(len(INPUTS), len(names)), hidden
    places = np.zeros((len(genome.node), 2))
    for slots in columns:
        places[slots, 1] = -(np.arange(len(slots)) + 0.5) / max(len(slots), 1)
    places[columns[1], 0], places[hidden, 0] = 1, np.linspace(0.3, 0.7, len(hidden))
    source, target = genome.source[genome.enabled], genome.target[genome.enabled]
    weights = genome.weight[genome.enabled] * genome.response[target]
    links = LineCollection(
        list(np.stack([places[source], places[target]], axis=1)),
        colors=[BLUE if weight > 0 else RED for weight in weights],
        linewidths=0.2 + 2.8 * np.abs(weights) / np.abs(weights).max(initial=1e-9),
        alpha=0.55,
    )
    axes.add_collection(links)
    axes.scatter(
        *places[genome.node != EMPTY].T, s=45, color="white", edgecolor="#1a202c", zorder=3
    )
    for slots, shift, align in zip(
        columns, ((-7, 0), (7, 0), (0, 10)), ("right", "left", "center"), strict=True
    ):
        for slot in slots:
            label = names[slot] if slot < len(names) else ACTIVATIONS[genome.activation[slot]]
            axes.annotate(
                label,
                places[slot],
                shift,
                textcoords="offset points",
                ha=align,
                va="center",
                size=9,
            )
    axes.set(xlim=(-0.4, 1.35))
    axes.set_axis_off()
