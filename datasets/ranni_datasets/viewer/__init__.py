"""The offline page for browsing episodes."""
