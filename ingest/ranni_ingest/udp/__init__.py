"""Any game, through the UDP protocol."""
