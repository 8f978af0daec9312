"""RUDDER (Arjona-Medina et al., 2019): redistributing a delayed reward to its causes."""
