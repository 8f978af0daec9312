"""The live game, through a Siphon server."""
