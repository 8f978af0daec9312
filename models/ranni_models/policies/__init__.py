"""The policy interface, and the scripted baselines."""
