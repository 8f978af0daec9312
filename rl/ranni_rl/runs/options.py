"""The options that several of `rl`'s commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ranni_datasets.errors import RanniError
from ranni_rl.runs.registry import DEFAULT_TASK, TASKS

if TYPE_CHECKING:
    from ranni_rl.runs.metrics import Tracking

RunArgument = Annotated[Path, typer.Argument(help="A folder made by `rl train`.")]
TimestepsOption = Annotated[int | None, typer.Option(help="Steps to train for.")]
FitOption = Annotated[
    str | None, typer.Option(metavar="NAME[@REV]", help="The recordings to fit a twin to.")
]
TwinOption = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="A twin to train in, or `shipped`, with no dataset."),
]
TaskOption = Annotated[
    str | None, typer.Option(help=f"{', '.join(TASKS)}. {DEFAULT_TASK} if left out.")
]
TrackOption = Annotated[bool, typer.Option("--track", help="Also log to Weights & Biases.")]
ProjectOption = Annotated[str | None, typer.Option(help="With --track. `ranni` if left out.")]
EntityOption = Annotated[str | None, typer.Option(help="With --track: the team or user.")]
GroupOption = Annotated[str | None, typer.Option(help="With --track: the group of runs.")]


def tracking(track: bool, *names: str | None) -> Tracking | Literal[False]:
    if any(names) and not track:
        raise RanniError("The --wandb options need --track. Add it, or leave them out.")
    from ranni_rl.runs.metrics import Tracking

    return Tracking(*names) if track else False
