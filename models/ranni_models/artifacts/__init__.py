"""A fitted model on disk: its card, provenance and parameters."""
