"""`rl evolve`: the resumable loop over generations."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ranni_datasets.errors import RanniError
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import note, progress
from ranni_datasets.util.files import Document, sole_writer
from ranni_datasets.util.settings import (
    changed_keys,
    describe_changes,
    overlaid,
    refuse_unused,
    unused_keys,
)
from ranni_rl.duel.config import EVOLVE_NEEDS, EvolveConfig
from ranni_rl.duel.games import games_table
from ranni_rl.duel.generation import (
    Generation,
    SideState,
    champion_wiring,
    next_generation,
    play_scripts,
    roster,
    roster_kinds,
)
from ranni_rl.duel.players import SCRIPTS, Players
from ranni_rl.duel.rules import SIDES, Side
from ranni_rl.duel.run_folder import CARD, Checkpoint, EvolutionRun
from ranni_rl.duel.scores import BASELINES, SCORED_GAMES, SideScore

_ADJUSTABLE = ("generations", "keep_best", "keep_all")  # These do not change what evolves.
_FINAL_DRAWS = 2**31  # A seed that no generation uses, so the final games are new.


class Evolved(Document):
    run: Path
    dataset: str
    generations: int
    tarnished_win_rate: float
    margit_win_rate: float
    tarnished: SideScore
    margit: SideScore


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
        found = None if reset else EvolutionRun.latest(out, asked.fitness.version, workspace)
        if not found:
            _refuse_unused(asked, EvolveConfig())
        run = _resumable(found, settings) if found else EvolutionRun.create(root, asked, workspace)
        generations, sides = _advance(run)
    scores = score_champions(run.card.config, sides)
    return Evolved(
        run=run.folder,
        dataset=run.card.dataset,
        generations=generations,
        tarnished_win_rate=scores["tarnished"].overall.win_rate,
        margit_win_rate=scores["margit"].overall.win_rate,
        **scores,
    )


def score_champions(config: EvolveConfig, sides: Mapping[Side, SideState]) -> dict[Side, SideScore]:
    """The champions against the scripts, beside baselines that play the very same games."""

    def draws() -> np.random.Generator:
        return np.random.default_rng([config.seed, _FINAL_DRAWS])

    rosters: dict[Side, Players] = {
        side: roster(draws(), config, side, sides[side]) for side in SIDES
    }
    indices = {kind: np.array([roster_kinds(config).index(kind)]) for kind in ("hall", *BASELINES)}
    stages = {
        kind: play_scripts(draws(), config, rosters, dict.fromkeys(SIDES, index), SCORED_GAMES)
        for kind, index in indices.items()
    }
    return {
        side: SideScore.of(
            side, stages["hall"].results(side), {x: stages[x].results(side) for x in BASELINES}
        )
        for side in SIDES
    }


def _resumable(run: EvolutionRun, settings: Mapping[str, Any]) -> EvolutionRun:
    stored = run.card.config.model_dump()
    asked = EvolveConfig.parse(overlaid(stored, settings), "The config")
    if keys := changed_keys(asked.model_dump(exclude=set(_ADJUSTABLE)), stored):
        changes = describe_changes(keys, run.card.config, asked)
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


def _advance(run: EvolutionRun) -> Checkpoint:
    config, checkpoint = run.card.config, run.checkpoint()
    done = checkpoint.generation
    run.discard_unfinished(done)
    run.store_games(done)
    note(f"{run.folder} has played {done:,} of {config.generations:,} generations.")
    try:
        with progress("Evolving", config.generations) as report:
            for number in range(done + 1, config.generations + 1):
                generation = next_generation(config, checkpoint.camps, number)
                summary = _summary(config, number, checkpoint.camps, generation)
                games = games_table(config, run.card.run_id, number, generation)
                run.record(after := Checkpoint(number, generation.sides), games, summary)
                checkpoint = after
                rates = (f"{x} {np.mean([*summary[x]['win_rates'].values()]):.0%}" for x in SIDES)
                report(number, f"wins against the scripts: {', '.join(rates)}")
    except KeyboardInterrupt:
        run.store_games(checkpoint.generation)
        raise
    run.store_games(checkpoint.generation)
    return checkpoint


def _summary(
    config: EvolveConfig, number: int, sides: Mapping[Side, SideState], generation: Generation
) -> dict[str, Any]:
    summary: dict[str, Any] = {"generation": number}
    for side, fitness in generation.fitness.items():
        species, sizes = np.unique(sides[side].population.species, return_counts=True)
        rates = np.mean(generation.stages["scripts"].results(side) > 0, axis=1)
        summary[side] = {
            "best_fitness": float(fitness.max()),
            "mean_fitness": float(fitness.mean()),
            "species": dict(zip(species.tolist(), sizes.tolist(), strict=True)),
            "win_rates": dict(zip(SCRIPTS, rates.tolist(), strict=True)),
            "champion": champion_wiring(config, side, generation.sides[side]),
        }
    return summary
