"""A recurrent world model: it learns what follows a state and an action, with no built-in rules."""
