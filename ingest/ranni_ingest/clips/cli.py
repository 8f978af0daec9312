"""`ingest youtube`, `ingest video` and `ingest hud`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import ranni_ingest
from ranni_datasets.commands import (
    ForceOption,
    JsonOption,
    TargetOption,
    interrupt_on_signals,
    parameters,
    report_revision,
)
from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import print_json, print_records

if TYPE_CHECKING:
    from ranni_ingest.clips.pipeline import Ingested

app = typer.Typer()


def seconds(text: str | float) -> float:
    if not re.fullmatch(r"\d{1,6}(:[0-5]\d){0,2}(\.\d+)?", str(text)):
        raise typer.BadParameter(f"{text!r} is not a time. Write 90, 1:30 or 1:02:03.")
    return sum(float(part) * 60**i for i, part in enumerate(reversed(str(text).split(":"))))


Start = Annotated[
    float, typer.Option("--start", parser=seconds, metavar="TIME", help="Read from here.")
]
End = Annotated[
    float | None, typer.Option("--end", parser=seconds, metavar="TIME", help="Read to here.")
]
Boss = Annotated[str | None, typer.Option(help="Keep only this boss. Needs the ocr extra.")]
AssumeBoss = Annotated[str | None, typer.Option(help="The boss, where no name can be read.")]
StepHz = Annotated[float, typer.Option(help="Steps a second, whatever the frame rate.")]
Licence = Annotated[str | None, typer.Option(help="The footage's terms, such as CC-BY-4.0.")]
Again = Annotated[bool, typer.Option("--again", help="Also read videos that were read before.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, max=64, help="Videos at once. By default up to 4.")
]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use this Dask scheduler.")]


@app.command()
def youtube(
    context: typer.Context,
    dataset: TargetOption,
    urls: Annotated[list[str] | None, typer.Argument(help="Videos, playlists or channels.")] = None,
    search: Annotated[str | None, typer.Option(metavar="WORDS", help="Search YouTube.")] = None,
    limit: Annotated[
        int | None, typer.Option(help="Videos from each list. For a search, 10 if left out.")
    ] = None,
    cookies: Annotated[Path | None, typer.Option(help="A Netscape cookie file.")] = None,
    cookies_from_browser: Annotated[str | None, typer.Option(metavar="BROWSER[:PROFILE]")] = None,
    start_s: Start = 0,
    end_s: End = None,
    boss: Boss = None,
    assume_boss: AssumeBoss = None,
    step_hz: StepHz = 9,
    licence: Licence = None,
    again: Again = False,
    jobs: Jobs = None,
    dask: Dask = None,
    as_json: JsonOption = False,
) -> None:
    """Download videos, and add each fight attempt in them as an episode."""
    interrupt_on_signals()
    _report(ranni_ingest.ingest_youtube(urls or [], **parameters(context, "urls")), as_json)


@app.command()
def video(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(help="Video files, or folders of them.")],
    dataset: TargetOption,
    start_s: Start = 0,
    end_s: End = None,
    boss: Boss = None,
    assume_boss: AssumeBoss = None,
    step_hz: StepHz = 9,
    licence: Licence = None,
    again: Again = False,
    jobs: Jobs = None,
    dask: Dask = None,
    as_json: JsonOption = False,
) -> None:
    """Add each fight attempt in video files as an episode."""
    interrupt_on_signals()
    _report(ranni_ingest.ingest_videos(**parameters(context)), as_json)


@app.command()
def hud(
    paths: Annotated[list[Path], typer.Argument(help="Screenshots or, with --at, videos.")],
    at: Annotated[
        list[float] | None,
        typer.Option(parser=seconds, metavar="TIME", help="A moment of a video. Repeat for more."),
    ] = None,
    draw: Annotated[Path | None, typer.Option(help="A folder to draw what was found in.")] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Read the bars and the banner in screenshots."""
    records = ranni_ingest.read_hud(paths, at_s=at or (), draw=draw, force=force)
    return print_json(records) if as_json else print_records(records)


def _report(ingested: Ingested, as_json: bool) -> None:
    """A video that a playlist or folder listed may fail. One that the user named may not."""
    revision, videos = ingested
    failed = [video for video in videos if video.status == "failed"]
    if revision is None or len(failed) == len(videos):
        raise RanniError("No video gave an attempt, so nothing was written.")
    if as_json:
        print_json(revision.totals() | {"videos": [video._asdict() for video in videos]})
    else:
        report_revision(revision, as_json)
    if not all(video.listed for video in failed):
        raise RanniError(f"{len(failed)} of {len(videos)} videos failed. The rest are stored.")
