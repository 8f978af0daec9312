"""The mechanics that fitting and simulating share: the hero, hits and distance bands."""
