"""Keeping XLA from computing a value again inside every kernel that uses it."""

import jax

# On a CPU, XLA drops the barriers before it fuses, unless `jax.jit` is given these options.
KEEP_BARRIERS = {"xla_disable_hlo_passes": "cse_barrier_expander"}


def barrier[Tree](values: Tree) -> Tree:
    """The same values. NumPy's pass through untouched."""
    return jax.tree.map(
        lambda x: jax.lax.optimization_barrier(x) if isinstance(x, jax.Array) else x, values
    )
