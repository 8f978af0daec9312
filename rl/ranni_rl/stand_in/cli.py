"""`rl serve`."""

import threading
from contextlib import suppress
from typing import Annotated, Literal

import typer

import ranni_rl
from ranni_datasets.commands import SeedOption, interrupt_on_signals
from ranni_datasets.ui.console import note

app = typer.Typer()


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 50051,
    boss: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="margit, bellwarden, or a boss file.")
    ] = "margit",
    character: Annotated[
        str, typer.Option(help="recorded, level1, vagabond, or one from your profile.")
    ] = "recorded",
    start: Annotated[
        Literal["fight", "grace"], typer.Option(help="In the arena and locked on, or outside it.")
    ] = "fight",
    speed: Annotated[
        float, typer.Option(help="Times real time. Clients read it, and keep up.")
    ] = 1,
    hidden_speed: Annotated[
        float, typer.Option(min=0.1, max=10, help="A further factor that clients are not told.")
    ] = 1,
    read_ms: Annotated[
        float, typer.Option(min=0, max=1000, help="Time that each read takes, at speed 1.")
    ] = 4,
    sensitivity: Annotated[float, typer.Option(min=0.1, max=10, help="Of the mouse.")] = 1,
    player: Annotated[
        Literal["keyboard", "gamepad", "absent"],
        typer.Option(help="Who plays, and starts the next fight, when no client does."),
    ] = "keyboard",
    old_server: Annotated[bool, typer.Option("--old-server", help="Act as Siphon v1.2.0.")] = False,
    patched: Annotated[
        bool, typer.Option("--patched", help="Every offset reads nonsense.")
    ] = False,
    frame_height: Annotated[
        int, typer.Option(min=36, max=2160, help="Of its 16:9 picture. 2160 is 4K.")
    ] = 360,
    seed: SeedOption = 0,
) -> None:
    """Run a simulated game behind Siphon's protocol, on loopback, to rehearse with."""
    interrupt_on_signals()
    faults = ranni_rl.Faults(
        read_s=read_ms / 1000,
        hidden_speed=hidden_speed,
        mouse_sensitivity=sensitivity,
        player=player,
        old_server=old_server,
        patched=patched,
    )
    with (
        suppress(KeyboardInterrupt),
        ranni_rl.StandIn(
            port,
            boss=boss,
            character=character,
            start=start,
            speed=speed,
            faults=faults,
            frame_size=(round(frame_height * 8 / 9) * 2, frame_height // 2 * 2),
            seed=seed,
        ) as game,
    ):
        name = game.world.boss_file.name
        note(f"The stand-in is listening on {game.host}. It simulates {name}, and is not the game.")
        while True:
            threading.Event().wait(1)
