"""The twin: a simulator of the fight, fitted to recordings."""
