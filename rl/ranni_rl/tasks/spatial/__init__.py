"""The whole fight, with flasks and stance, in a twin that is fitted to all of it."""
