"""From no data to a dead boss: play, refit the twin, train on, and repeat."""
