"""The `models` command."""

from pathlib import Path
from typing import Annotated

import typer

import ranni_models
from ranni_datasets.commands import (
    DatasetOption,
    JsonOption,
    OptionalDatasetOption,
    SeedOption,
    command_group,
)
from ranni_datasets.console import print_json, print_table, say, with_interval

app = command_group("Fit models to recordings, and check them on unseen ones.")
train = command_group("Fit a model to a dataset.")
app.add_typer(train, name="train")

FolderArgument = Annotated[Path, typer.Argument(help="A folder made by `models train`.")]
OutOption = Annotated[Path, typer.Option(help="The model's folder.")]
FoldOption = Annotated[
    int, typer.Option(min=0, max=4, help="The fifth of the episodes to keep out.")
]


def start_jax() -> None:
    from ranni_models.runtime import cache_compilations, prepare_jax

    prepare_jax()
    cache_compilations()


@train.command()
def twin(
    dataset: DatasetOption,
    out: OutOption,
    test_fold: FoldOption = 0,
    all_episodes: Annotated[bool, typer.Option("--all-episodes", help="Keep none out.")] = False,
    include_flagged: Annotated[
        bool, typer.Option("--include-flagged", help="Fit flagged episodes too.")
    ] = False,
    include_simulated: Annotated[
        bool, typer.Option("--include-simulated", help="Fit simulated episodes beside real ones.")
    ] = False,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Fit a simulator of the fight. The fit draws nothing, so every seed gives the same twin."""
    start_jax()
    fitted = ranni_models.train_twin(
        dataset,
        out,
        test_fold=None if all_episodes else test_fold,
        include_flagged=include_flagged,
        include_simulated=include_simulated,
    )
    provenance = fitted.card.provenance
    if as_json:
        print_json({"model": out, **provenance.model_dump()})
    else:
        say(
            f"Fitted {len(fitted.strikes)} strikes from {len(provenance.fitted_episodes)} episodes."
        )
        say(f"Read it with `models show {out}`, and check it with `models eval {out}`.")


@app.command()
def show(folder: FolderArgument, as_json: JsonOption = False) -> None:
    """Print a twin's main tables. Its folder holds them all, as CSV."""
    fitted = ranni_models.Twin.load(folder)
    strikes = fitted.strikes.select(
        "boss_anim_id", "strike", "mean_step", "swings", "hits", "damage"
    )
    tables = {"constants": fitted.constants, "staggers": fitted.staggers, "strikes": strikes}
    if as_json:
        print_json({name: table.to_dicts() for name, table in tables.items()})
        return
    for name, table in tables.items():
        print_table(table.columns, table.rows(), name.capitalize())


@app.command("eval")
def evaluate(
    folder: FolderArgument,
    dataset: OptionalDatasetOption = None,
    cross_validate: Annotated[
        bool, typer.Option("--cross-validate", help="Refit for each fold, and pool all five.")
    ] = False,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Compare a model with episodes that it was not fitted to."""
    start_jax()
    fidelity = ranni_models.evaluate_twin(folder, dataset, cross_validate=cross_validate, seed=seed)
    if as_json:
        print_json(fidelity)
        return
    rows = [
        (
            row.name,
            with_interval(row.twin_own_play, None, 2),
            with_interval(row.twin, None, 2),
            with_interval(row.real, row.real_interval, 2),
            row.target,
            row.met,
        )
        for row in fidelity.comparisons
    ]
    kind = "SIMULATED" if fidelity.simulated else "real"
    title = f"The twin against {fidelity.episodes} unseen {kind} episodes"
    print_table(("measure", "own play", "twin", "recorded (95%)", "target", "met"), rows, title)
    say(
        "\n'twin' and 'recorded' are measured alike, from random play. 'own play' is the script "
        "playing the twin itself."
    )
    if fidelity.folds == 1:
        say("--cross-validate uses five times the episodes.")
