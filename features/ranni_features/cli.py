"""The `features` command."""

from pathlib import Path
from typing import Annotated

import typer

import ranni_features as api
from ranni_datasets.commands import DatasetOption, ForceOption, JsonOption, command_group, report
from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import counted, note, print_json
from ranni_features import terminal

app = command_group("Read a boss's moves, dodge windows and openings from recordings.")


@app.command()
def guide(
    dataset: DatasetOption,
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("guide.html"),
    player: Annotated[
        str | None,
        typer.Option(metavar="NAME[@REV]", help="Recordings to coach, if not the dataset's own."),
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a player's guide to the boss: each attack, when to roll, and the opening after it."""
    found = api.write_guide(dataset, out, player=player, force=force)
    clips = counted(len(found.clips), "clip")
    coached = "with" if found.advice else "and no"
    text = f"Wrote {out}: {counted(len(found.attacks), 'attack')}, {clips}, {coached} coaching."
    value = {"out": out, "attacks": found.attacks, "clips": [*found.clips], "advice": found.advice}
    report(as_json, value, text)


@app.command()
def moves(dataset: DatasetOption, as_json: JsonOption = False) -> None:
    """List the boss's moves: frequency, length, strikes, damage, range and follow-ups."""
    table = api.move_list(dataset)
    return print_json(table.to_dicts()) if as_json else terminal.print_moves(table)


@app.command()
def windows(
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME[@REV]", help="The dataset to read.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="random, demos or hits. By default, chosen from the data.")
    ] = None,
    file: Annotated[Path | None, typer.Option(help="Read a dodge_windows.json instead.")] = None,
    export: Annotated[Path | None, typer.Option(help="Also write a dodge_windows.json.")] = None,
    chart: Annotated[Path | None, typer.Option(help="An HTML page to draw each strike on.")] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Say when to press dodge for each strike of each attack."""
    from ranni_datasets.outputs import check_outputs, require_page_name
    from ranni_features.names import with_names
    from ranni_features.windows.file import EXPORT_COMMAND
    from ranni_features.windows.measure import CHART_COMMAND

    check_outputs({EXPORT_COMMAND: export, CHART_COMMAND: chart}, force=force, inputs=[file])
    require_page_name(chart)
    if dataset is not None and file is None:
        found = api.dodge_windows(dataset, method=method)
    elif file is not None and dataset is None:
        found = api.read_windows(file)
    else:
        raise RanniError("Give either --dataset or --file.")
    for path, write in ((export, "write_windows"), (chart, "draw_windows")):  # loaded if needed
        if path is not None:
            getattr(api, write)(found, path, force=force)
            note(f"Wrote {path}.")
    table = with_names(found.table, found.profile)
    return print_json(table.to_dicts()) if as_json else terminal.print_windows(table)


@app.command()
def openings(dataset: DatasetOption, as_json: JsonOption = False) -> None:
    """List when it is safe to attack after each of the boss's attacks, and for how long."""
    table = api.openings(dataset)
    if table.is_empty():
        raise RanniError("No attack occurs ten times in these recordings. Add more.")
    return print_json(table.to_dicts()) if as_json else terminal.print_openings(table)


@app.command()
def coach(
    dataset: DatasetOption,
    reference: Annotated[
        str | None,
        typer.Option("--windows", help="A dataset or a dodge_windows.json. Measured if left out."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say which attacks cost a player most, and by how much they roll early or late."""
    from ranni_datasets.revision import open_dataset
    from ranni_features.advice import advise
    from ranni_features.coaching import players_fights, review

    load = (
        api.read_windows if reference and reference.lower().endswith(".json") else api.dodge_windows
    )
    fights = players_fights(open_dataset(dataset))
    table = review(fights, load(reference) if reference else None)
    if as_json:
        return print_json(table.to_dicts())
    return terminal.print_coaching(table, advise(table, fights))


@app.command()
def arena(
    file: Annotated[Path, typer.Argument(help="A trace from `ingest trace`, or a boundary.")],
    out: Annotated[Path | None, typer.Option(help="The boundary file to write.")] = None,
    chart: Annotated[Path, typer.Option(help="The HTML page to draw it on.")] = Path("arena.html"),
    tolerance: Annotated[float, typer.Option(min=0, help="Most deviation from the walk.")] = 0.5,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Turn a walk round an arena into a boundary, and draw it."""
    from ranni_datasets.outputs import check_outputs
    from ranni_features.arena import CHART_COMMAND, OUT_COMMAND

    check_outputs({OUT_COMMAND: out, CHART_COMMAND: chart}, force=force, inputs=[file])
    found = api.read_arena(file, tolerance)
    api.draw_arena(found, chart, force=force)
    if out is not None:
        api.write_arena(found, out, force=force)
    corners, area = found.boundary.corners, found.boundary.polygon.area
    text = f"{len(corners)} corners enclose {area:,.0f} square units. The picture is in {chart}."
    report(as_json, {"corners": corners, "area": area, "out": out, "chart": chart}, text)
