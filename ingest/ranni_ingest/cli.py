"""The `ingest` command."""

from pathlib import Path
from typing import Annotated

import typer

import ranni_ingest
from ranni_datasets.commands import JsonOption, TargetOption, command_group, report_revision

app = command_group("Turn recordings into episodes of a dataset.")


@app.command("import")
def import_files(
    paths: Annotated[list[Path], typer.Argument(help="Files or folders, recognised by content.")],
    dataset: TargetOption,
    dodge_prob: Annotated[
        float | None, typer.Option(help="Press probability of random play. Inferred if left out.")
    ] = None,
    step_hz: Annotated[
        float | None, typer.Option(help="Step rate of files without times. 9 if left out.")
    ] = None,
    boss: Annotated[str | None, typer.Option(help="The boss's name. margit if left out.")] = None,
    licence: Annotated[str | None, typer.Option(help="Terms to state on the Hub's card.")] = None,
    keybinds: Annotated[Path | None, typer.Option(help="A keybinds file, version 1 or 2.")] = None,
    vocabulary: Annotated[Path | None, typer.Option(help="The demos' anim_vocab.json.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Import .npz episodes, Siphon recordings, zarr datasets, and CSV or Parquet tables."""
    revision = ranni_ingest.import_files(
        paths,
        dataset,
        dodge_prob=dodge_prob,
        step_hz=step_hz,
        boss=boss,
        licence=licence,
        keybinds=keybinds,
        vocabulary=vocabulary,
    )
    report_revision(revision, as_json)
