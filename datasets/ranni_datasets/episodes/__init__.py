"""Building one episode in memory, and flagging what is suspect in it."""
