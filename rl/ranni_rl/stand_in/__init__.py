"""The twin behind Siphon's protocol, to test and rehearse with."""
