"""What the five commands share: their options, and how they fail."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ranni_datasets.console import note
from ranni_datasets.errors import RanniError

DatasetOption = Annotated[
    str, typer.Option("--dataset", metavar="NAME[@REV]", help="The dataset to read.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seed for random draws.")]


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (RanniError, OSError) as error:
            note(f"Error: {error}")
            raise typer.Exit(1) from error


def command_group(summary: str) -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)  # Otherwise Typer drops the name of a group's only command.
    return app
