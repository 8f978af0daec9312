"""Fight attempts from videos."""
