"""The `ingest` commands for a game over UDP."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import ranni_ingest as api
from ranni_datasets.commands import interrupt_on_signals
from ranni_datasets.ui.console import note
from ranni_ingest.udp.protocol import ACTION_PORT, LOOPBACK

app = typer.Typer()


@app.command("udp-server")
def udp_server(
    game: Annotated[
        str,
        typer.Option("--game", "--config", help="Keys and reward terms: a YAML file, or a name."),
    ] = "undertale",
    readings: Annotated[
        str | None, typer.Option(help="The game's readings: a .json file, or module:function.")
    ] = None,
    tracker: Annotated[
        str | None, typer.Option(metavar="MODULE:CLASS", help="Your own reward tracker.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = ACTION_PORT,
    reward_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="A second port for rewards, such as 5006.")
    ] = None,
    bind: Annotated[
        str, typer.Option(help="The address to listen on. Whoever reaches it can press the keys.")
    ] = LOOPBACK,
) -> None:
    """Beside a game: press the keys that a client sends, and report rewards."""
    from ranni_ingest.udp.trackers import choose_tracker

    interrupt_on_signals()
    config = api.GameConfig.named(game)
    chosen = choose_tracker(config, readings, tracker)
    serving = api.serve_game(config, chosen, port=port, reward_port=reward_port, bind=bind)
    with suppress(KeyboardInterrupt), serving as listening:
        split = f", and rewards on port {listening.reward_port}" * (reward_port is not None)
        note(f"Serving on {listening.host}{split}. Keys go to the focused window. Ctrl-C stops it.")
        if not (readings or tracker):
            note("Without --readings or --tracker, every reward is 0.")
        while True:
            time.sleep(1)  # On Windows, no other wait hears Ctrl-C.


@app.command("udp-game")
def udp_game(
    readings: Annotated[Path, typer.Option(help="The file to keep its readings in.")] = Path(
        "rooms.json"
    ),
) -> None:
    """Open the bundled game in a window."""
    interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        api.show_rooms(readings)
