"""`rl campaign`."""

from pathlib import Path
from typing import Annotated

import typer

import ranni_ingest
import ranni_rl
from ranni_datasets.commands import (
    ConfigOption,
    HostOption,
    JsonOption,
    SeedOption,
    SetOption,
    interrupt_on_signals,
    report,
)
from ranni_datasets.ui.console import note
from ranni_datasets.util.settings import gather_settings
from ranni_ingest.siphon.options import (
    BossOption,
    GameVersionOption,
    KeybindsOption,
    RecorderOption,
    RestoreSaveOption,
    SiphonOption,
    WeaponOption,
)
from ranni_models.runtime import start_jax

app = typer.Typer()


@app.command()
def campaign(
    character: Annotated[str, typer.Option(help="Your class or build, in any words.")],
    game_hours: Annotated[float, typer.Option(help="The game time to spend, resets included.")],
    out: Annotated[Path, typer.Option(help="Its folder. A campaign already there is resumed.")],
    host: HostOption = None,
    boss: BossOption = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME[@REV]", help="Recordings to start from.")
    ] = None,
    target_win_rate: Annotated[
        float, typer.Option(help="Stop once one run wins this share of 20 fights or more.")
    ] = 0.95,
    config: ConfigOption = None,
    assignments: SetOption = None,
    recorder: RecorderOption = None,
    siphon: SiphonOption = None,
    keybinds: KeybindsOption = None,
    restore_save: RestoreSaveOption = False,
    game_version: GameVersionOption = None,
    weapon: WeaponOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Learn to beat a boss, unattended: play, fit a twin, train in it, and repeat."""
    interrupt_on_signals()
    start_jax()
    setup = ranni_ingest.Setup.load(
        host,
        boss=boss,
        recorder=recorder,
        siphon=siphon,
        keybinds=keybinds,
        restore_save=restore_save,
        game_version=game_version,
        weapon=weapon,
    )
    try:
        record = ranni_rl.run_campaign(
            setup,
            out,
            character=character,
            game_hours=game_hours,
            dataset=dataset,
            target_win_rate=target_win_rate,
            config=gather_settings(config, assignments),
            seed=seed,
        )
    except KeyboardInterrupt:
        note("Stopped. Run the same command again to resume.")
        raise
    summary = record.summary(out)
    text = f"Used {record.game_hours:.2f} game hours. Let the best run fight with `rl play {out}`."
    report(as_json, summary, f"{text} The report is {summary['report']}.")
