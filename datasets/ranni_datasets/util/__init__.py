"""Files, settings and signals. Nothing here knows of datasets."""
