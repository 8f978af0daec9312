"""What `rl train` can learn. Each task has its config, environment and evaluation here."""
