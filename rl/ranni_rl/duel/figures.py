"""Charts of an evolution: its fitness, its wins and its species."""

from collections.abc import Mapping, Sequence
from typing import Any

from ranni_datasets.ui.charts import Chart, Colour, Series
from ranni_datasets.ui.page import Section
from ranni_rl.duel.players import SCRIPTS
from ranni_rl.duel.rules import SIDES, Side

MAX_POINTS = 300
SPECIES_COLOURS: tuple[Colour, ...] = ("blue", "orange", "green", "purple", "teal", "red", "grey")
History = Sequence[dict[str, Any]]


def evolution_sections(history: History) -> list[Section]:
    history = history[:: -(1 + (len(history) - 1) // MAX_POINTS)][::-1]
    wins = (
        "Each generation's champion plays three fixed scripts: idle presses nothing, random "
        "presses any button, and chase walks at its foe and swings. This shows the progress."
    )
    fitness = "Fitness is earned against opponents that improve too, so it need not rise."
    species = "A species is a group of similar genomes that breed together. Each band is one."
    return [
        Section("Wins", [wins], charts=[_wins(history, side) for side in SIDES]),
        Section("Fitness", [fitness], charts=[_fitness(history, side) for side in SIDES]),
        Section("Species", [species], charts=[_species(history, side) for side in SIDES]),
    ]


def _wins(history: History, side: Side) -> Chart:
    rates = {f"against {x}": [row[side]["win_rates"][x] for row in history] for x in SCRIPTS}
    return _by_generation(history, side, "win rate", rates, percent=True, y_range=(0, 1))


def _fitness(history: History, side: Side) -> Chart:
    values = {
        f"{name} genome": [row[side][f"{name}_fitness"] for row in history]
        for name in ("best", "mean")
    }
    return _by_generation(history, side, "fitness", values)


def _by_generation(
    history: History, side: Side, quantity: str, values: Mapping[str, Sequence[float]], **style: Any
) -> Chart:
    """Lines, or bars while there is only one generation."""
    numbers = [row["generation"] for row in history]
    if len(numbers) > 1:
        series = [Series(label, numbers, line) for label, line in values.items()]
    else:
        series = [Series(quantity, list(values), [line[0] for line in values.values()])]
        quantity = f"{quantity} in generation {numbers[0]}"
    return Chart(series, "generation", quantity, title=side.capitalize(), **style)


def _species(history: History, side: Side) -> Chart:
    sizes: dict[int, dict[int, int]] = {}  # by species, and then by generation
    for row in history:
        for species, size in row[side]["species"].items():
            sizes.setdefault(int(species), {})[row["generation"]] = size
    if len(history) == 1:
        counts = {f"species {x}": list(sizes[x].values()) for x in sorted(sizes)}
        return _by_generation(history, side, "genomes", counts)
    series = [
        Series(
            f"species {species}",
            list(sizes[species]),
            list(sizes[species].values()),
            style="bars",
            colour=SPECIES_COLOURS[place % len(SPECIES_COLOURS)],
        )
        for place, species in enumerate(sorted(sizes))
    ]
    first, second, last = (history[x]["generation"] for x in (0, 1, -1))
    span = first - (second - first) / 2, last + (second - first) / 2
    return Chart(
        series, "generation", "genomes", title=side.capitalize(), x_range=span, stacked=True
    )
