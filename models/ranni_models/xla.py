"""Options for `jax.jit`, and barriers that keep XLA from repeating work in every kernel."""

import jax

# On a CPU, XLA drops the barriers before it fuses, unless `jax.jit` is given these options.
KEEP_BARRIERS = {"xla_disable_hlo_passes": "cse_barrier_expander"}
# Long chains of small kernels compile sooner with these, and run as fast.
QUICK_COMPILE = KEEP_BARRIERS | {
    "xla_backend_optimization_level": 1,
    "xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE",
}
UNOPTIMISED = QUICK_COMPILE | {"xla_backend_optimization_level": 0}  # for one brief run


def barrier[Tree](values: Tree) -> Tree:
    """The same values. NumPy's pass through untouched."""
    return jax.tree.map(
        lambda x: jax.lax.optimization_barrier(x) if isinstance(x, jax.Array) else x, values
    )
