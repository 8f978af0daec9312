"""`ingest youtube`, `ingest video` and `ingest hud`."""

import typer

app = typer.Typer()
