"""Layers, batching and the supervised training loop that the networks share."""
