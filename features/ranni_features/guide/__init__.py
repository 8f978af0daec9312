"""The page that a player keeps open beside the game."""
