"""The `rl` commands of the udp task."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import ranni_rl as api
from ranni_datasets.commands import (
    ConfigOption,
    HostOption,
    JsonOption,
    SetOption,
    interrupt_on_signals,
    report,
)
from ranni_datasets.ui.console import counted, note, say
from ranni_datasets.util.settings import gather_settings
from ranni_models.runtime import start_jax

if TYPE_CHECKING:
    from ranni_rl.tasks.udp.play import PlayedStep

app = typer.Typer()

TrainingArgument = Annotated[Path, typer.Argument(help="The folder of a running `rl train`.")]


@app.command("udp-play")
def udp_play(
    run: Annotated[
        Path | None, typer.Argument(help="A run of the udp task. Random play if left out.")
    ] = None,
    host: HostOption = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Steps to play. Otherwise until Ctrl-C.")
    ] = None,
    record: Annotated[
        str | None,
        typer.Option("--record", "--dataset", metavar="NAME", help="The dataset for the steps."),
    ] = None,
    config: ConfigOption = None,
    assignments: SetOption = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The actions' seed. Random if left out.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Play a game over UDP, and print each reward term. Random play checks a set-up."""

    settings = gather_settings(config, assignments)
    interrupt_on_signals()
    start_jax()
    show = (lambda step: None) if as_json else _print_step
    played = api.play_udp(
        run, settings, steps=steps, host=host, record=record, seed=seed, on_step=show
    )
    names = played.episodes[0] if played.episodes else ()
    sums = {name: sum(episode[name] for episode in played.episodes) for name in names}
    totals = played.revision.totals() if played.revision else {}
    text = f"Played {played.steps:,} steps. Weighted sums: "
    text += ", ".join(f"{name} {value:g}" for name, value in sums.items()) + "."
    text += f" {played.revision} has {counted(totals['episodes'], 'episode')}." if totals else ""
    report(as_json, totals | {"played": {"steps": played.steps, **sums}}, text)


@app.command()
def pause(run: TrainingArgument) -> None:
    """Make a run of the udp task end its episode, and wait."""
    api.set_paused(run, True)
    note(f"It stops after the step under way. To go on: rl resume {run}")


@app.command()
def resume(run: TrainingArgument) -> None:
    """Let a paused run of the udp task go on."""
    api.set_paused(run, False)
    note(f"If its trainer has been stopped, start it again with: rl train --out {run}")


def _print_step(step: PlayedStep) -> None:
    if step.step % 40 == 0:
        say("".join(f"{name:>13}" for name in step._fields))
    terms = ("-" if value is None else f"{value:.4f}" for value in step[2:])
    say("".join(f"{cell:>13}" for cell in (step.step, step.action, *terms)))
