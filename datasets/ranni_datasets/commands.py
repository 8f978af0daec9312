"""What the five commands share: their options, and how they fail."""

import io
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import counted, note, print_json, say
from ranni_datasets.util.interrupts import interrupt_on_signals as interrupt_on_signals
from ranni_datasets.util.interrupts import reliable_interrupts

if TYPE_CHECKING:
    import polars as pl

    from ranni_datasets.revision import Revision

DatasetOption = Annotated[
    str, typer.Option("--dataset", metavar="NAME[@REV]", help="The dataset to read.")
]
OptionalDatasetOption = Annotated[
    str | None,
    typer.Option("--dataset", metavar="NAME[@REV]", help="The dataset, if not the training one."),
]
TargetOption = Annotated[
    str, typer.Option("--dataset", metavar="NAME", help="The dataset to add to, or to create.")
]
HostOption = Annotated[
    str | None, typer.Option(metavar="H:P", help="The game's server. Loopback if left out.")
]
ConfigOption = Annotated[Path | None, typer.Option(help="A YAML file of settings.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setting, or GROUP.KEY in a group."),
]
ParquetOption = Annotated[Path, typer.Option("--out", help="The Parquet file to write.")]
ForceOption = Annotated[
    bool,
    typer.Option("--force", help="Replace an output that this command did not write."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seed for random draws.")]


def _use_utf8_in_pipes() -> None:
    """Windows would use its code page, which lacks most characters."""
    for stream, encoding in (sys.stdin, "utf-8-sig"), (sys.stdout, "utf-8"), (sys.stderr, "utf-8"):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            with suppress(io.UnsupportedOperation):  # Reading has begun.
                stream.reconfigure(encoding=encoding, errors=stream.errors)


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        if sys.platform == "win32":
            _use_utf8_in_pipes()
        try:
            with reliable_interrupts():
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


def parameters(context: typer.Context, *but: str) -> dict[str, Any]:
    """A command's parameters except `--json`, for a function that has the same ones."""
    return {name: x for name, x in context.params.items() if name not in ("as_json", *but)}


def report(as_json: bool, value: Any, text: str) -> None:
    if as_json:
        print_json(value)
    else:
        say(text)


def write_predictions(
    predict: Callable[[], pl.DataFrame],
    out: Path,
    command: str,
    *,
    folder: Path,
    force: bool,
    as_json: bool,
) -> None:
    """`folder` holds the model or run that predicts."""
    from ranni_datasets.outputs import check_outputs, output_file, stored_files

    check_outputs({command: out}, force=force, inputs=stored_files(folder))
    rows = predict()
    with output_file(out, command, force=force) as scratch:
        rows.write_parquet(scratch)
    report(as_json, {"out": out, "rows": len(rows)}, f"Wrote {len(rows):,} rows to {out}.")


def report_revision(revision: Revision, as_json: bool) -> None:
    """Print the dataset's totals after a write, and warn if it is pinned to another revision."""
    from ranni_datasets.catalog import catalog_entry

    totals, store, name = revision.totals(), revision.store, revision.name
    report(
        as_json,
        totals,
        f"{revision} has {counted(totals['episodes'], 'episode')} and {totals['steps']:,} steps.",
    )
    pin = catalog_entry(store.workspace, name).pin
    if pin and store.find(name, pin) != revision.id:
        note(
            f"'{name}' is still pinned to {pin[:12]}. To move it: datasets pin --dataset {revision}"
        )
