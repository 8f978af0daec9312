"""`models embed`, and the other commands on embeddings."""

import typer

app = typer.Typer()
