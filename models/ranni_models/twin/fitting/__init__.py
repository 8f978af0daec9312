"""Fitting a twin's tables to recordings."""
