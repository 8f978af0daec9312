"""Playing and learning in a running game."""
