"""Scoring policies and models, with intervals."""
