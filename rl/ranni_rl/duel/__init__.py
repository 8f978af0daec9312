"""The 2D duel of Tarnished and Margit."""
