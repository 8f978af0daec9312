"""The twin and the live game as environments for other trainers."""
