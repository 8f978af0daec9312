"""Setting JAX up before its first computation. It is imported late, to keep `--help` quick."""

import atexit
import gc
from contextlib import suppress
from functools import cache

# XLA parallelises small matmuls badly, so the batch is split over two CPU devices instead.
CPU_DEVICES = 2
GC_ALLOCATIONS = 100_000


@cache
def prepare_jax() -> None:
    """Leaves alone whatever the caller has already configured or started."""
    import jax

    if jax.config.values["jax_num_cpu_devices"] < 0:
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", CPU_DEVICES)


def start_jax() -> None:
    """For commands: `prepare_jax`, plus a persistent compilation cache."""
    # Importing and tracing make many lasting objects, and looking them over takes a second.
    gc.set_threshold(GC_ALLOCATIONS)
    atexit.register(gc.freeze)
    import jax
    from platformdirs import user_cache_path

    prepare_jax()
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(user_cache_path("ranni") / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
        jax.config.update("jax_compilation_cache_max_size", 2**30)
