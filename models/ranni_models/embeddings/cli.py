"""`models embed` and `models udp-server`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import ranni_models as api
from ranni_datasets.commands import (
    DatasetOption,
    ForceOption,
    JsonOption,
    interrupt_on_signals,
    report,
)
from ranni_datasets.ui.console import note
from ranni_models.runtime import start_jax

app = typer.Typer()


@app.command()
def embed(
    dataset: DatasetOption,
    encoder: Annotated[
        str | None, typer.Option(help="DINOv2 weights: a name on the Hub, or a folder.")
    ] = None,
    image_size: Annotated[
        int | None,
        typer.Option(min=1, help="Resize frames to a square of this many pixels a side."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Also write them to this Parquet file.")] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Compute and cache the DINOv2 embedding of every row that has a frame."""
    start_jax()
    done = api.embed_dataset(dataset, out, encoder=encoder, image_size=image_size, force=force)
    text = f"{done.frames:,} frames are embedded by {done.encoder}; {done.new_frames:,} are new."
    report(as_json, done._asdict(), text)


@app.command("udp-server")
def udp_server(
    folder: Annotated[Path, typer.Argument(help="A folder made by `models train foresight`.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 5007,
    bind: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Serve a foresight model over UDP: a client sends 30 embeddings, and gets the next."""
    interrupt_on_signals()
    start_jax()
    with api.ForesightServer(folder, port, bind) as server, suppress(KeyboardInterrupt):
        note(f"Serving {folder} on {bind}:{server.server_address[1]}. Ctrl-C stops it.")
        server.serve_forever()
