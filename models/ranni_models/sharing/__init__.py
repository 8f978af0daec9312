"""Models and runs on the Hub, as model repositories."""
