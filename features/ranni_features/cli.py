"""The `features` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

import ranni_features as api
from ranni_datasets.commands import DatasetOption, ForceOption, JsonOption, command_group, report
from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note, print_json, print_records, say

app = command_group("Read a boss's moves, dodge windows and openings from recordings.")


@app.command()
def moves(dataset: DatasetOption, as_json: JsonOption = False) -> None:
    """List the boss's moves: frequency, length, strikes, damage, range and follow-ups."""
    rows = api.move_list(dataset).to_dicts()
    for row in () if as_json else rows:
        row["follow_ups"] = [
            f"{x['next_anim_id']} {x['share']:.0%}" for x in row["follow_ups"] or ()
        ]
    _show(rows, as_json)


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
    chart: Annotated[Path | None, typer.Option(help="Also draw each attack, on this page.")] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Say when to press dodge for each strike of each attack."""
    from ranni_datasets.outputs import check_outputs
    from ranni_features.windows.file import EXPORT_COMMAND
    from ranni_features.windows.measure import CHART_COMMAND

    check_outputs({EXPORT_COMMAND: export, CHART_COMMAND: chart}, force=force, inputs=[file])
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
    rows = found.table.to_dicts()
    _show(rows if as_json else [_readable(row) for row in rows], as_json)


@app.command()
def openings(dataset: DatasetOption, as_json: JsonOption = False) -> None:
    """List when it is safe to attack after each of the boss's attacks, and for how long."""
    rows = api.openings(dataset).to_dicts()
    if not rows:
        raise RanniError("No attack occurs ten times in these recordings. Add more.")
    _show(rows, as_json, "90% of openings lasted 'safe' or longer. Fit attack and recovery in it.")


@app.command()
def coach(
    dataset: DatasetOption,
    reference: Annotated[
        str | None,
        typer.Option("--windows", help="A dataset or a dodge_windows.json. Measured if left out."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say which attacks hit a player, and whether they rolled early, late or not at all."""
    load = (
        api.read_windows if reference and reference.lower().endswith(".json") else api.dodge_windows
    )
    rows = api.coach(dataset, load(reference) if reference else None).to_dicts()
    hits, unknown = (sum(row[key] for row in rows) for key in ("hits", "unknown"))
    footnote = f"Hits in all: {hits:,}. Of those, {hits - unknown:,} are judged by the press."
    _show(rows, as_json, footnote)


@app.command()
def arena(
    file: Annotated[Path, typer.Argument(help="A trace from `ingest trace`, or a boundary.")],
    out: Annotated[Path | None, typer.Option(help="The boundary file to write.")] = None,
    chart: Annotated[Path, typer.Option(help="The page to draw it on.")] = Path("arena.html"),
    tolerance: Annotated[float, typer.Option(min=0, help="Most deviation from the walk.")] = 0.5,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Turn a walk round an arena into a boundary, and draw its signed distance field."""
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


def _readable(row: dict[str, Any]) -> dict[str, Any]:
    rates = row["hit_rate_undodged"], row["hit_rate_best"]
    likely = f" ({row['best_low_step']} to {row['best_high_step']})" * (
        row["best_low_step"] is not None
    )
    return {
        "attack": row["boss_anim_id"],
        "lands at step": row["strike_step"],
        "press at steps": f"{row['press_from_step']} to {row['press_to_step']}",
        "best (95%)": f"{row['press_best_step']}{likely}"
        + ", in the move before" * row["in_move_before"],
        "press at seconds": f"{row['press_from_s']:.2f} to {row['press_to_s']:.2f}",
        "swings": row["swings"],
        "presses": row["presses"],
        "hit: undodged, at best": None if rates[0] is None else f"{rates[0]:.0%}, {rates[1]:.0%}",
    }


def _show(rows: list[dict[str, Any]], as_json: bool, footnote: str = "") -> None:
    if as_json:
        print_json(rows)
    else:
        print_records(rows)
        if footnote:
            say(f"\n{footnote}")
