"""RUDDER (Arjona-Medina et al., 2019): moving a delayed reward onto what decided it."""
