"""`datasets push` and `datasets pull`, and what a push may make public."""
