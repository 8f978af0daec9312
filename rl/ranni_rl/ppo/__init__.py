"""PPO, for any environment and network."""
