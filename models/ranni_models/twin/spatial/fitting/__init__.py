"""Fitting the spatial twin. Pure NumPy, in continuous time."""
