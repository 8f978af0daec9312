"""Frames as DINOv2 features, and a model of what comes next."""
