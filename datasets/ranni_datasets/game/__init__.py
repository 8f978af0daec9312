"""Facts about bosses and their arenas, read from data files."""
