"""The `rl` commands of the udp task."""

import typer

app = typer.Typer()
