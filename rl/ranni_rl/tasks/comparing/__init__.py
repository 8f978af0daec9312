"""`rl compare`: runs against a boss, scored on the same episodes."""
