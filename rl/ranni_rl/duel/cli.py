"""The `rl` commands of the duel task."""

import typer

app = typer.Typer()
