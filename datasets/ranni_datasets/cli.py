"""The `datasets` command."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import ranni_datasets as api
from ranni_datasets.commands import (
    DatasetOption,
    ForceOption,
    JsonOption,
    TargetOption,
    command_group,
    report,
    report_revision,
)
from ranni_datasets.errors import DamagedDataError, RanniError
from ranni_datasets.ui.console import counted, note, print_json, print_records, say

app = command_group("Query, version, check, view and share datasets.")

RepoOption = Annotated[
    str | None, typer.Option(metavar="OWNER/NAME", help="The repository, if not the catalog's.")
]
SHOWN_ROWS = 15


@app.command()
def sql(
    datasets: Annotated[
        list[str],
        typer.Option("--dataset", metavar="[ALIAS=]NAME[@REV]", help="Repeat it to join datasets."),
    ],
    query: Annotated[str | None, typer.Argument(help="SQL, a .sql file, or - for stdin.")] = None,
    file: Annotated[Path | None, typer.Option(help="Read the query from this file.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write a .parquet, .arrow or .csv file.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run SQL over the tables episodes and steps. With no query, open a prompt."""
    from ranni_datasets.sql.database import Database
    from ranni_datasets.sql.repl import prompt, run_query
    from ranni_datasets.util.files import read_text

    if (as_csv and as_json) or (query and file):
        raise RanniError("Give one of --csv and --json, and one of a query and --file.")
    if query and query.lower().endswith(".sql") and (" " not in query or Path(query).is_file()):
        file = Path(query)
    form = "json" if as_json else "csv" if as_csv else "table"
    database = Database(datasets)
    if file is None and query is None and sys.stdin.isatty():
        return prompt(database, form)
    text = read_text(file) if file else sys.stdin.read() if query in (None, "-") else query
    if not text.strip():
        raise RanniError('The query is empty. Try: datasets sql "from episodes" --dataset NAME')
    run_query(database, text, form, out, force=force, inputs=[file])
    return print_json({"out": out}) if as_json and out else None


@app.command("list")
def list_datasets(as_json: JsonOption = False) -> None:
    """List the workspace's datasets."""
    rows = api.list_datasets()
    if as_json or not rows:
        return report(as_json, rows, "No datasets yet. Add one with `ingest import`.")
    return print_records([_short(row, "revision", "pin") for row in rows])


@app.command()
def show(dataset: DatasetOption, as_json: JsonOption = False) -> None:
    """Describe a revision: its sources, what was assumed, and its columns."""
    summary = api.summarise(dataset)
    if as_json:
        return print_json(summary)
    say("{dataset}@{revision}\n{message}, on {created:%Y-%m-%d %H:%M} UTC".format(**summary))
    size = "{steps:,} steps, in {files} files of {bytes:,} bytes".format(**summary)
    say(f"{counted(summary['episodes'], 'episode')} and {size}")
    print_records(summary["sources"], "Sources")
    print_records(summary["columns"], "Known values of steps")
    return print_records(summary["extra_tables"], "Extra tables")


@app.command()
def log(dataset: DatasetOption, as_json: JsonOption = False) -> None:
    """List a dataset's revisions, newest first."""
    rows = api.history(dataset)
    if as_json:
        return print_json(rows)
    shown = ("revision", "names", "created", "episodes", "steps", "message")
    return print_records([_short({key: row[key] for key in shown}, "revision") for row in rows])


@app.command()
def diff(
    old: Annotated[str, typer.Argument(metavar="OLD[@REV]")],
    new: Annotated[str, typer.Argument(metavar="NEW[@REV]")],
    as_json: JsonOption = False,
) -> None:
    """Show the episodes added, removed and changed between two revisions."""
    changes = api.diff(old, new)
    report(as_json, changes, ", ".join(f"{len(rows)} {kind}" for kind, rows in changes.items()))
    for kind, rows in () if as_json else changes.items():
        print_records(rows, kind.capitalize(), SHOWN_ROWS)


@app.command()
def tag(
    label: Annotated[str, typer.Argument(metavar="TAG")],
    dataset: DatasetOption,
    move: Annotated[bool, typer.Option("--move", help="Move the tag if it is in use.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Name a revision, so that NAME@TAG opens it."""
    revision = api.tag(dataset, label, move=move)
    report(as_json, revision.totals() | {"tag": label}, f"{revision.name}@{label} is {revision}.")


@app.command()
def pin(
    dataset: DatasetOption,
    remove: Annotated[bool, typer.Option("--remove", help="Follow the latest again.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Make the bare NAME mean one revision (by default the latest), in catalog.yaml."""
    if remove:
        api.unpin(dataset)
        return report(as_json, {"dataset": dataset}, f"'{dataset}' follows its latest revision.")
    revision = api.pin(dataset)
    return report(as_json, revision.totals(), f"'{revision.name}' is pinned to {revision}.")


@app.command()
def merge(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE[@REV]...")],
    dataset: TargetOption,
    as_json: JsonOption = False,
) -> None:
    """Add other datasets' episodes to a dataset, as a new revision."""
    report_revision(api.merge(sources, dataset), as_json)


@app.command("filter")
def filter_episodes(
    condition: Annotated[str, typer.Argument(help="SQL on episodes, such as 'len(flags) = 0'.")],
    dataset: DatasetOption,
    into: Annotated[str | None, typer.Option(metavar="NAME", help="Write a new dataset.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Keep only the episodes that meet a condition, as a new revision."""
    report_revision(api.filter_episodes(dataset, condition, into=into), as_json)


@app.command()
def export(
    dataset: DatasetOption,
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    format: Annotated[str, typer.Option(help="parquet, arrow or csv.")] = "parquet",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a revision's tables and videos as ordinary files."""
    paths = api.export_dataset(dataset, out, format, force=force)
    report(as_json, paths, f"Wrote {', '.join(map(str, paths))}.")


@app.command()
def gc(
    keep_last: Annotated[
        int | None,
        typer.Option(
            help="Also drop all but this many revisions, unless tagged, pinned or in use."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only report what would be removed.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Remove files that no revision needs."""
    gone = api.collect_garbage(keep_last=keep_last, dry_run=dry_run)
    verb = "Would remove" if dry_run else "Removed"
    counts = f"{counted(gone.revisions, 'revision')} and {counted(gone.files, 'file')}"
    text = f"{verb} {counts} ({gone.loose_bytes:,} bytes)."
    report(as_json, gone._asdict(), text)


@app.command()
def check(dataset: DatasetOption, as_json: JsonOption = False) -> None:
    """Verify a revision's files and rows, and rank its suspect episodes."""
    audit = api.check(dataset)
    state = "is DAMAGED" if audit.damage else "is whole"
    flagged = (
        f"{audit.flagged_steps:,} of {audit.steps:,} rows ({audit.flagged_steps / audit.steps:.2%})"
    )
    report(as_json, audit, f"{audit.dataset}@{audit.revision[:12]} {state}. {flagged} are flagged.")
    if not as_json:
        print_records([{"flag": flag, "rows": rows} for flag, rows in audit.flags.items()], "Flags")
        suspects = [suspect.model_dump(exclude={"flags"}) for suspect in audit.suspects]
        print_records(suspects, "Suspect episodes, worst first", SHOWN_ROWS)
    if audit.clips_withheld:
        note(f"{audit.clips_withheld:,} clips were kept off the Hub, and are not here.")
    if audit.damage:
        raise DamagedDataError("\n".join(audit.damage))


@app.command()
def view(
    dataset: DatasetOption,
    out: Annotated[
        Path | None, typer.Option(help="The page to write. NAME.html if left out.")
    ] = None,
    where: Annotated[str | None, typer.Option(help="Only episodes that meet this SQL.")] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write an offline page for browsing episodes and their timelines."""
    page = api.write_viewer(dataset, out, where=where, force=force)
    report(as_json, {"out": page}, f"Open {page.resolve().as_uri()}")


@app.command()
def push(
    dataset: DatasetOption,
    repo: RepoOption = None,
    public: Annotated[
        bool, typer.Option("--public", help="Let anyone read this revision. Needed each time.")
    ] = False,
    include_footage: Annotated[
        bool, typer.Option("--include-footage", help="Also send clips with no open licence.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Send a dataset to the Hugging Face Hub, in one commit, privately by default."""
    pushed = api.push(dataset, repo, public=public, include_footage=include_footage)
    state = f"Sent {pushed.files_sent} files" if pushed.files_sent else "Nothing is new"
    report(as_json, pushed._asdict(), f"{state}. {pushed.repo} is at {pushed.hub_commit}.")
    if pushed.clips_withheld:
        note(
            f"{pushed.clips_withheld:,} clips have no open licence, and were left out. "
            "If you may share them, pass --include-footage."
        )
    if not as_json:
        say("Share catalog.yaml, and others get exactly this data.")


@app.command()
def pull(dataset: DatasetOption, repo: RepoOption = None, as_json: JsonOption = False) -> None:
    """Fetch a dataset from the Hub, verifying every file, and merge it with changes made here."""
    report_revision(api.pull(dataset, repo), as_json)


def _short(row: dict[str, Any], *ids: str) -> dict[str, Any]:
    return row | {key: row[key] and row[key][:12] for key in ids}
