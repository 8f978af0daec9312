"""Learning any game that speaks the UDP protocol."""
