"""Importing the files that users already own."""
