"""NEAT (Stanley and Miikkulainen, 2002), with a whole population held in a few arrays."""
