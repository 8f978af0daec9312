"""What a policy observes, the same in the twin, a recording and the live game."""
