"""Behaviour cloning: a policy that imitates the player in some recordings."""
