"""Dodge windows: when to press for each strike of each attack."""

from ranni_features.windows.measure import Windows as Windows
from ranni_features.windows.measure import dodge_windows as dodge_windows
