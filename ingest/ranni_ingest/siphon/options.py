"""What the commands that reach a live game share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ranni_datasets.commands import report
from ranni_datasets.ui.console import counted

if TYPE_CHECKING:
    from ranni_ingest.siphon.recorder import Played

BossOption = Annotated[str | None, typer.Option(help="The boss's name. margit if left out.")]
RecorderOption = Annotated[
    Path | None, typer.Option(help="A recorder TOML, with start and stop conditions.")
]
SiphonOption = Annotated[Path | None, typer.Option(help="A Siphon TOML, with memory offsets.")]
KeybindsOption = Annotated[Path | None, typer.Option(help="A keybinds file, version 1 or 2.")]
RestoreSaveOption = Annotated[
    bool,
    typer.Option("--restore-save", help="Let resets overwrite the game's save, after a backup."),
]
EpisodesOption = Annotated[
    int | None, typer.Option(min=1, help="Stop after this many. Otherwise at Ctrl-C.")
]
StepsOption = Annotated[
    int | None, typer.Option(min=2, help="The longest episode. Alone, it means one episode.")
]
GameSpeedOption = Annotated[float | None, typer.Option(help="Run the game this much faster.")]
GameVersionOption = Annotated[
    str | None, typer.Option(help="The version on the title screen. Stored with each episode.")
]
CharacterOption = Annotated[
    str | None, typer.Option(help="Your class or build, in any words. Stored with each episode.")
]
WeaponOption = Annotated[
    str | None, typer.Option(help="Your weapon, in any words. Stored with each episode.")
]
PushOption = Annotated[
    str | None, typer.Option(metavar="OWNER/NAME", help="Push to the Hub after each episode.")
]


def report_played(played: Played, as_json: bool, **more: Any) -> None:
    totals = played.revision.totals() if played.revision else {}
    hits_per_1000 = 1000 * played.hits / played.steps if played.steps else None
    counts = played._asdict() | {"hits_per_1000": hits_per_1000}
    del counts["revision"]
    text = f"Played {played.steps:,} steps, with {counted(played.hits, 'hit')}"
    text += f" ({hits_per_1000:.1f} per 1,000)" if played.steps else ""
    text += f" and {counted(played.missed_steps, 'step')} missed."
    text += f" {played.revision} has {counted(totals['episodes'], 'episode')}." if totals else ""
    report(as_json, totals | {"played": counts} | more, text)
