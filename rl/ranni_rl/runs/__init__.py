"""A training run and its folder, whatever the task."""
