"""A simulated game behind Siphon's protocol, to test and rehearse with."""
