"""Values at memory offsets that may be wrong. Each is kept only where the fight bears it out.

Everything here is pure. Arrays have one float for each sample, with NaN for unknown.
"""
