"""`rl serve` and `rl play`."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import ranni_ingest
import ranni_rl
from ranni_datasets.commands import HostOption, JsonOption, SeedOption, interrupt_on_signals
from ranni_datasets.ui.console import note
from ranni_ingest.siphon.options import (
    EpisodesOption,
    GameSpeedOption,
    KeybindsOption,
    PushOption,
    RecorderOption,
    RestoreSaveOption,
    SiphonOption,
    StepsOption,
    report_played,
)
from ranni_models.runtime import start_jax

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 50051,
    speed: Annotated[
        float, typer.Option(help="Times real time. Clients read it, and keep up.")
    ] = 1,
    hidden_speed: Annotated[
        float, typer.Option(min=0.1, max=10, help="A further factor that clients are not told.")
    ] = 1,
    read_ms: Annotated[float, typer.Option(min=0, max=1000, help="Time that each read takes.")] = 0,
    twin: Annotated[
        Path | None, typer.Option(help="A twin's folder. The shipped Margit if left out.")
    ] = None,
    character: Annotated[
        str, typer.Option(help="recorded, level1, or one of your own.")
    ] = "recorded",
    frame_height: Annotated[int, typer.Option(min=36, max=2160, help="Of its 16:9 picture.")] = 360,
    seed: SeedOption = 0,
) -> None:
    """Put the twin behind Siphon's protocol, on loopback, to rehearse with."""
    interrupt_on_signals()
    start_jax()
    faults = ranni_rl.Faults(read_s=read_ms / 1000, hidden_speed=hidden_speed)
    with (
        suppress(KeyboardInterrupt),
        ranni_rl.StandIn(
            port,
            speed=speed,
            twin=twin,
            character=character,
            faults=faults,
            frame_size=(round(frame_height * 8 / 9) * 2, frame_height // 2 * 2),
            seed=seed,
        ) as game,
    ):
        note(f"The stand-in is listening on {game.host}. It is the twin, not the game.")
        while True:
            threading.Event().wait(1)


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
        bool, typer.Option(help="First time the game, for about a minute.")
    ] = True,
    game_speed: GameSpeedOption = None,
    video: Annotated[bool, typer.Option("--video", help="Keep video too.")] = False,
    push: PushOption = None,
    boss: Annotated[str | None, typer.Option(help="The boss, if it is not the run's.")] = None,
    recorder: RecorderOption = None,
    siphon: SiphonOption = None,
    keybinds: KeybindsOption = None,
    restore_save: RestoreSaveOption = False,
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
