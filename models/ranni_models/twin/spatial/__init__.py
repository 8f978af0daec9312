"""The twin of the whole fight, fitted to recordings with positions, facings and clocks."""
