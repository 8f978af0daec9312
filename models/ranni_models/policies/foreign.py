"""Running a function that JAX cannot trace, such as NumPy's or PyTorch's, inside compiled code."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np


def traceable(function: Callable, example: Any, batched: bool = False) -> Callable:
    """`function`, as one that JAX can trace on a single input like `example`.

    If `batched`, it takes and gives arrays with a leading batch axis.
    """

    def single(one: Any) -> Any:
        if not batched:
            return function(one)
        return jax.tree.map(lambda x: x[0], function(jax.tree.map(lambda x: x[None], one)))

    try:
        jax.eval_shape(lambda one: jax.tree.leaves(single(one)), example)
    except Exception:  # Each library refuses a tracer in its own way. A real fault recurs below.
        pass
    else:
        return single
    result = _call_rows(function, batched, jax.tree.map(lambda x: x[None], example), 1)
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), result)
    first = jax.tree.leaves(example)[0]

    def on_host(inputs: Any) -> Any:
        leaf = jax.tree.leaves(inputs)[0]
        batch = leaf.shape[: leaf.ndim - first.ndim]
        count = int(np.prod(batch))
        rows = jax.tree.map(lambda x, one: np.array(x).reshape(count, *one.shape), inputs, example)
        outputs = _call_rows(function, batched, rows, count)
        return jax.tree.map(lambda x: x.reshape(*batch, *x.shape[1:]), outputs)

    return lambda one: jax.pure_callback(on_host, shapes, one, vmap_method="broadcast_all")


def _call_rows(function: Callable, batched: bool, rows: Any, count: int) -> Any:
    if batched:
        return _as_floats(function(rows))
    leaves, structure = jax.tree.flatten(rows)
    outputs = [function(structure.unflatten([x[row] for x in leaves])) for row in range(count)]
    return jax.tree.map(lambda *each: np.array(each, np.float32), *outputs)


def _as_floats(values: Any) -> Any:
    return jax.tree.map(lambda x: np.asarray(x, np.float32), values)
