"""The twin's rules, as pure JAX."""
