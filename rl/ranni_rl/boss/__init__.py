"""The tasks against a boss: dodge, move and fight."""
