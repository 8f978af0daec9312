"""The `ingest` commands for a game over UDP."""

import typer

app = typer.Typer()
