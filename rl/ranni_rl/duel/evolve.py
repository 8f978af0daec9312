"""`rl evolve`: generation after generation, resumably."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ranni_datasets.errors import RanniError
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note, progress
from ranni_datasets.util.files import Document, sole_writer
from ranni_datasets.util.settings import changed_keys, overlaid, refuse_unused, unused_keys
from ranni_rl.duel.config import EVOLVE_NEEDS, EvolveConfig
from ranni_rl.duel.games import games_table
from ranni_rl.duel.generation import (
    Camp,
    Generation,
    face_scripts,
    next_generation,
    roster,
    roster_kinds,
)
from ranni_rl.duel.players import SCRIPTS, Players
from ranni_rl.duel.rules import SIDES, Side
from ranni_rl.duel.run_folder import CARD, Checkpoint, Lineage
from ranni_rl.duel.scores import BASELINES, SCORED_GAMES, Standing

_ADJUSTABLE = ("generations", "keep_best", "keep_all")  # These do not change what evolves.
_FINAL_DRAWS = 2**31  # No generation has this number, so the last games are new ones.


class Evolved(Document):
    run: Path
    dataset: str
    generations: int
    tarnished_win_rate: float
    margit_win_rate: float
    tarnished: Standing
    margit: Standing


def evolve(
    out: Path | str,
    config: Mapping[str, Any] | None = None,
    *,
    reset: bool = False,
    workspace: Workspace = None,
) -> Evolved:
    """Co-evolve both fighters in the folder `out`, and score their champions.

    The latest run of the config's fitness version is resumed, unless `reset` starts a new one.
    """
    out, settings = Path(out), dict(config or {})
    asked = EvolveConfig.parse(settings, "The config")
    root = out.resolve().parent.parent if (out / CARD).exists() else out
    with sole_writer(root / ".evolve.lock", "rl evolve"):
        found = None if reset else Lineage.latest(out, asked.fitness.version, workspace)
        if not found:
            _refuse_unused(asked, EvolveConfig())
        run = _resumable(found, settings) if found else Lineage.create(root, asked, workspace)
        generations, camps = _advance(run)
    scores = standings(run.card.config, camps)
    return Evolved(
        run=run.folder,
        dataset=run.card.dataset,
        generations=generations,
        tarnished_win_rate=scores["tarnished"].overall.win_rate,
        margit_win_rate=scores["margit"].overall.win_rate,
        **scores,
    )


def standings(config: EvolveConfig, camps: Mapping[Side, Camp]) -> dict[Side, Standing]:
    """The champions against the scripts, beside baselines that play the very same games."""

    def draws() -> np.random.Generator:
        return np.random.default_rng([config.seed, _FINAL_DRAWS])

    rosters: dict[Side, Players] = {
        side: roster(draws(), config, side, camps[side]) for side in SIDES
    }
    places = {kind: np.array([roster_kinds(config).index(kind)]) for kind in ("hall", *BASELINES)}
    stages = {
        kind: face_scripts(draws(), config, rosters, dict.fromkeys(SIDES, place), SCORED_GAMES)
        for kind, place in places.items()
    }
    return {
        side: Standing.of(
            side, stages["hall"].results(side), {x: stages[x].results(side) for x in BASELINES}
        )
        for side in SIDES
    }


def _resumable(run: Lineage, settings: Mapping[str, Any]) -> Lineage:
    stored = run.card.config.model_dump()
    asked = EvolveConfig.parse(overlaid(stored, settings), "The config")
    if changes := _changes(stored, asked.model_dump(exclude=set(_ADJUSTABLE))):
        raise RanniError(
            f"{run.folder} holds a run with {'; '.join(changes)}. Leave that setting out to "
            "resume it, or add --reset to start another."
        )
    _refuse_unused(asked, run.card.config)
    run = replace(run, card=run.card.model_copy(update={"config": asked}))
    run.card.save(run.folder / CARD)
    return run


def _refuse_unused(asked: EvolveConfig, base: EvolveConfig) -> None:
    keys = changed_keys(asked.model_dump(), base.model_dump())
    refuse_unused(unused_keys(keys, EVOLVE_NEEDS, asked))


def _changes(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> list[str]:
    changes = []
    for key, value in asked.items():
        if isinstance(value, dict):
            changes += [f"{key}.{change}" for change in _changes(stored[key], value)]
        elif value != stored[key]:
            changes.append(f"{key} {stored[key]}, not {value}")
    return changes


def _advance(run: Lineage) -> Checkpoint:
    config, checkpoint = run.card.config, run.checkpoint()
    done = checkpoint.generation
    run.discard_unfinished(done)
    run.store_games(done)
    note(f"{run.folder} has played {done:,} of {config.generations:,} generations.")
    try:
        with progress("Evolving", config.generations) as report:
            for number in range(done + 1, config.generations + 1):
                generation = next_generation(config, checkpoint.camps, number)
                summary = _summary(number, checkpoint.camps, generation)
                games = games_table(config, run.card.run_id, number, generation)
                run.record(after := Checkpoint(number, generation.camps), games, summary)
                checkpoint = after
                rates = (f"{x} {np.mean([*summary[x]['win_rates'].values()]):.0%}" for x in SIDES)
                report(number, f"wins against the scripts: {', '.join(rates)}")
    except KeyboardInterrupt:
        run.store_games(checkpoint.generation)
        raise
    run.store_games(checkpoint.generation)
    return checkpoint


def _summary(number: int, camps: Mapping[Side, Camp], generation: Generation) -> dict[str, Any]:
    summary: dict[str, Any] = {"generation": number}
    for side, fitness in generation.fitness.items():
        species, sizes = np.unique(camps[side].population.species, return_counts=True)
        rates = np.mean(generation.stages["scripts"].results(side) > 0, axis=1)
        summary[side] = {
            "best_fitness": float(fitness.max()),
            "mean_fitness": float(fitness.mean()),
            "species": dict(zip(species.tolist(), sizes.tolist(), strict=True)),
            "win_rates": dict(zip(SCRIPTS, rates.tolist(), strict=True)),
        }
    return summary
