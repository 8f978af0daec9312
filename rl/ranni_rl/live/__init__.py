"""Playing and learning in a running game, and a stand-in to rehearse with."""
