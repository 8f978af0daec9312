"""Stepping the twin, in pure JAX."""
