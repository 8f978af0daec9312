"""A recurrent world model: what follows a state and an action, learned with no rules."""
