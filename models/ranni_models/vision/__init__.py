"""Reading the boss's animation from video frames."""
