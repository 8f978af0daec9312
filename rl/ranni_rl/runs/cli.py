"""The commands over whole runs: `rl sweep`, `compare`, `push` and `pull`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import ranni_rl
from ranni_datasets.commands import (
    ConfigOption,
    ForceOption,
    JsonOption,
    OptionalDatasetOption,
    SeedOption,
    SetOption,
    interrupt_on_signals,
)
from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note, print_json
from ranni_datasets.util.settings import gather_settings
from ranni_models.runtime import start_jax
from ranni_models.sharing import options as hub
from ranni_rl.runs import options

app = typer.Typer()


@app.command()
def sweep(
    out: Annotated[Path, typer.Option(help="The folder for its runs. Finished ones are kept.")],
    over: Annotated[
        list[str], typer.Option(metavar="KEY=A,B,...", help="A setting, and its values.")
    ],
    dataset: options.FitOption = None,
    twin: options.TwinOption = None,
    task: options.TaskOption = None,
    seeds: Annotated[int, typer.Option(min=1, help="Seeds for each combination.")] = 1,
    seed: Annotated[int | None, typer.Option(help="The first seed.")] = None,
    config: ConfigOption = None,
    assignments: SetOption = None,
    total_timesteps: options.TimestepsOption = None,
    track: options.TrackOption = False,
    wandb_project: options.ProjectOption = None,
    wandb_entity: options.EntityOption = None,
    wandb_group: options.GroupOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train every combination of some settings, with one twin and one compilation."""
    interrupt_on_signals()
    own = {"task": task, "twin": twin, "seed": seed, "total_timesteps": total_timesteps}
    settings, grid = gather_settings(config, assignments, **own), _parse_grid(over)
    if fixed := sorted(grid.keys() & gather_settings(None, assignments, **own).keys()):
        raise RanniError(f"{fixed[0]} is both set and swept over. Leave one out.")
    tracking = options.tracking(track, wandb_project, wandb_entity, wandb_group)
    start_jax()
    try:
        done = ranni_rl.sweep(
            dataset, out, grid, settings, seeds=seeds, track=tracking, force=force
        )
    except KeyboardInterrupt:
        note(f"Stopped. Run the same command again{' without --force' * force} to resume.")
        raise
    _show(done, as_json)


def _parse_grid(over: list[str]) -> dict[str, list[Any]]:
    from ranni_datasets.util.files import parse_yaml

    grid = {}
    for text in over:
        key, equals, values = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise RanniError(f"--over takes KEY=A,B, as in gamma=0.9,0.95, not {text!r:.80}.")
        if key in grid:
            raise RanniError(f"--over names {key} twice. List its values in one.")
        grid[key] = parse_yaml(f"[{values}]", f"--over {key}")
    return grid


@app.command()
def compare(
    runs: Annotated[list[Path], typer.Argument(help="Runs, or folders of runs.")],
    dataset: OptionalDatasetOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Score runs on episodes that none of them saw, and say if each differs from the first."""
    start_jax()
    _show(ranni_rl.compare(runs, dataset, seed=seed), as_json)


@app.command()
def push(
    run: options.RunArgument,
    repo: hub.RepoOption,
    public: hub.PublicOption = False,
    force: hub.ReplaceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Send a run to the Hugging Face Hub, with its twin and verdicts, privately by default."""
    hub.report_shared(ranni_rl.push_run(run, repo, public=public, force=force), as_json)


@app.command()
def pull(repo: hub.RepoArgument, out: hub.OutOption, as_json: JsonOption = False) -> None:
    """Fetch a run from the Hub, verifying every file."""
    hub.report_shared(ranni_rl.pull_run(repo, out), as_json, out)


def _show(result: Any, as_json: bool) -> None:
    if as_json:
        print_json(result.model_dump())
    else:
        result.print()
