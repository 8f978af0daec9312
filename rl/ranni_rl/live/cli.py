"""`rl play`."""

from pathlib import Path
from typing import Annotated

import typer

import ranni_ingest
import ranni_rl
from ranni_datasets.commands import HostOption, JsonOption, interrupt_on_signals
from ranni_ingest.siphon.options import (
    CharacterOption,
    EpisodesOption,
    GameSpeedOption,
    GameVersionOption,
    KeybindsOption,
    PushOption,
    RecorderOption,
    RestoreSaveOption,
    SiphonOption,
    StepsOption,
    WeaponOption,
    report_played,
)
from ranni_models.runtime import start_jax

app = typer.Typer()


@app.command()
def play(
    run: Annotated[Path, typer.Argument(help="A folder made by `rl train`, or a clone's.")],
    host: HostOption = None,
    dataset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Where to store it. The run's dataset plus -live.",
        ),
    ] = None,
    episodes: EpisodesOption = None,
    steps: StepsOption = None,
    explore: Annotated[float, typer.Option(help="The chance that each key is flipped.")] = 0,
    correct_timing: Annotated[
        bool,
        typer.Option(help="First time the game, for about a minute, and time rolls by its clock."),
    ] = True,
    game_speed: GameSpeedOption = None,
    video: Annotated[bool, typer.Option("--video", help="Keep video too.")] = False,
    push: PushOption = None,
    boss: Annotated[str | None, typer.Option(help="The boss, if it is not the run's.")] = None,
    recorder: RecorderOption = None,
    siphon: SiphonOption = None,
    keybinds: KeybindsOption = None,
    restore_save: RestoreSaveOption = False,
    game_version: GameVersionOption = None,
    character: CharacterOption = None,
    weapon: WeaponOption = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Of the exploring. New each time if left out.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Let a policy play the live game, and record what happens."""
    interrupt_on_signals()
    start_jax()
    opened = ranni_rl.Run.open(run)
    setup = ranni_ingest.Setup.load(
        host,
        boss=boss,
        expected_boss=opened.provenance.boss,
        recorder=recorder,
        siphon=siphon,
        keybinds=keybinds,
        restore_save=restore_save,
        game_version=game_version,
        character=character,
        weapon=weapon,
    )
    played, timing = ranni_rl.play(
        opened,
        setup,
        dataset=dataset,
        episodes=episodes,
        steps=steps,
        explore=explore,
        correct_timing=correct_timing,
        game_speed=game_speed,
        video=video,
        push_to=push,
        seed=seed,
    )
    report_played(played, as_json, timing=timing and timing._asdict())
