"""The `rl` commands of the duel task."""

import sys
import webbrowser
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import ranni_rl
from ranni_datasets.commands import (
    ConfigOption,
    ForceOption,
    JsonOption,
    SetOption,
    interrupt_on_signals,
    parameters,
    report,
)
from ranni_datasets.ui.console import note, print_json, say
from ranni_datasets.util.settings import gather_settings
from ranni_models.runtime import start_jax

app = typer.Typer()

DEFAULT_OUT = Path("runs/duel")


@app.command()
def evolve(
    out: Annotated[Path, typer.Option(help="The folder of runs.")] = DEFAULT_OUT,
    population: Annotated[int | None, typer.Option(help="Genomes on each side.")] = None,
    generations: Annotated[
        int | None, typer.Option(help="How many in all, counting those already played.")
    ] = None,
    reset: Annotated[
        bool, typer.Option("--reset", "-r", help="Start a new run. None is deleted.")
    ] = False,
    keep_all: Annotated[
        bool | None, typer.Option("--keep-all/--keep-best", help="Keep every game for replay.")
    ] = None,
    config: ConfigOption = None,
    assignments: SetOption = None,
    seed: Annotated[int | None, typer.Option(help="Override the config's seed.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Co-evolve the Tarnished and Margit with NEAT, resuming the latest run."""

    options = {"population": population, "generations": generations, "keep_all": keep_all}
    settings = gather_settings(config, assignments, seed=seed, **options)
    interrupt_on_signals()
    start_jax()
    try:
        evolved = ranni_rl.evolve(out, settings, reset=reset)
    except KeyboardInterrupt:
        note(f"Stopped. Run the same command{' without --reset' * reset} to resume.")
        raise
    if as_json:
        return print_json(evolved)
    evolved.tarnished.print()
    evolved.margit.print()
    return say(
        f"\nWatch: rl replay {evolved.run}\n"
        f'Query: datasets sql "from games limit 5" --dataset {evolved.dataset}'
    )


class _SpacedGenerations(TyperCommand):
    """Lets -g take any number of values, as in `-g 10 20`, which Click's options cannot."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for index in reversed(range(len(args))):
            if args[index] in ("-g", "--generations"):
                following = args[index + 1 :]
                numbers = list(takewhile(str.isdecimal, following))
                if numbers or not following or following[0].startswith("-"):
                    joined = ("-" if len(numbers) == 2 else ",").join(numbers) or "all"
                    args[index + 1 : index + 1 + len(numbers)] = [joined]
        return super().parse_args(ctx, args)


@app.command(cls=_SpacedGenerations)
def replay(
    context: typer.Context,
    run: Annotated[
        Path | None, typer.Argument(help="A run, or a folder of runs for its newest.")
    ] = None,
    out: Annotated[
        Path, typer.Option(help="The --out of `rl evolve`, if no run is named.")
    ] = DEFAULT_OUT,
    best: Annotated[
        int, typer.Option("--best", "-b", help="Games of each side and generation.")
    ] = 5,
    trainer: Annotated[
        str | None,
        typer.Option("--trainer", "-t", metavar="tarnished|margit", help="Only this side's best."),
    ] = None,
    generations: Annotated[
        str, typer.Option("--generations", "-g", help="The last N, a range 10-20, a list, or all.")
    ] = "5",
    game: Annotated[
        str | None, typer.Option("--replay", "-p", metavar="GEN:GAME", help="Just this game.")
    ] = None,
    page: Annotated[Path | None, typer.Option(help="Write the page here, not in the run.")] = None,
    gif: Annotated[Path | None, typer.Option(help="Also write the first game as a GIF.")] = None,
    show: Annotated[
        bool, typer.Option("--open/--no-open", help="From a terminal, open the page.")
    ] = True,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Watch the best games of an evolution, in an offline page."""
    start_jax()
    written = ranni_rl.replay(run or out, **parameters(context, "run", "out", "show"))
    address = written.page.resolve().as_uri()
    report(as_json, written, f"Open {address}" + (f"\nWrote {gif}." if gif else ""))
    if show and not as_json and sys.stdout.isatty():
        webbrowser.open(address)
