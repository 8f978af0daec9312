"""Models that watch recordings: a clone of the player, and a reader of the boss's moves."""
