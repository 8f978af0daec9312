"""Recognising a copy of an episode by what happened in it."""
