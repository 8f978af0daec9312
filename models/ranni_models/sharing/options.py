"""What `models` and `rl` share of their `push` and `pull`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ranni_datasets.commands import report
from ranni_datasets.ui.console import counted

if TYPE_CHECKING:
    from ranni_models.sharing.repository import Shared

RepoOption = Annotated[str, typer.Option(metavar="OWNER/NAME", help="The model repository.")]
RepoArgument = Annotated[str, typer.Argument(metavar="OWNER/NAME[@COMMIT]")]
OutOption = Annotated[Path, typer.Option(help="The folder to make.")]
PublicOption = Annotated[
    bool, typer.Option("--public", help="Let anyone read it. Needed each time.")
]
ReplaceOption = Annotated[
    bool, typer.Option("--force", help="Replace another model that the repository holds.")
]


def report_shared(shared: Shared, as_json: bool, out: Path | None = None) -> None:
    moved = f"{'Fetched' if out else 'Sent'} {counted(shared.files, 'file')}"
    where = f"{out} is" if out else "It is"
    state = moved if shared.files else "Nothing is new"
    text = f"{state}. {where} {shared.repo}@{shared.hub_commit}."
    report(as_json, shared._asdict(), text)
