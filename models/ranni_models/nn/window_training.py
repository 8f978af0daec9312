"""Training a history network on recorded rows, and running it over them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from ranni_datasets.errors import RanniError
from ranni_models.nn.train import minimise
from ranni_models.nn.window_network import Inputs, Network, PartsConfig
from ranni_models.nn.window_rows import Rows

VALIDATIONS = 8
MAX_VALIDATION_BATCHES = 40


def fit_network(
    network: Network,
    rows: Rows,
    row_loss: Callable[[Any, Any], Any],
    targets: Any,
    scored: np.ndarray,
    validation: np.ndarray,
) -> Any:
    """Minimise `row_loss(outputs, targets)` on the `scored` rows. `validation` marks that split."""
    config, rng = network.config, np.random.default_rng(network.config.seed)
    train_mask, validation_mask = scored & ~validation, scored & validation
    if not (train_mask.any() and validation_mask.any()):
        raise RanniError("The training or the validation episodes have no usable row. Add more.")

    def minibatch(starts: np.ndarray, mask: np.ndarray) -> tuple:
        inputs, index = rows.windows(starts, config.window_steps)
        return inputs, rows.step[index], jax.tree.map(lambda x: x[index], targets), mask[index]

    def loss(params: Any, inputs: Inputs, step: Any, targets: Any, mask: Any) -> Any:
        losses = row_loss(network.apply(params, inputs, step), targets)
        return (losses * mask).sum() / (mask.sum() + 1e-6)

    def sample(_member: int) -> tuple:
        return minibatch(rng.choice(starts, config.batch_windows), train_mask)

    def validation_batches() -> Iterator[tuple]:
        return (minibatch(x, validation_mask) for x in _evenly_spaced(validation_mask, config))

    starts = np.flatnonzero(train_mask)
    example = minibatch(starts[:1], train_mask)[:2]
    params = jax.jit(network.init)(jax.random.key(config.seed), *example)
    return minimise(loss, [params], [lambda: sample], validation_batches, config, VALIDATIONS)[0]


def _evenly_spaced(mask: np.ndarray, config: PartsConfig) -> list[np.ndarray]:
    """The start rows of minibatches that cover the masked rows, or an even sample of them."""
    rows, size = np.flatnonzero(mask), config.batch_windows
    count = min(-(-len(rows) // (size * config.window_steps)), MAX_VALIDATION_BATCHES)
    return np.split(rows[np.linspace(0, len(rows) - 1, count * size, dtype=int)], count)


def run_network(network: Network, params: Any, rows: Rows) -> np.ndarray:
    """The outputs, as [row, output]."""
    length, outputs = 256 if network.config.uses_frames else 4096, []
    for start in range(0, len(rows.step), length):
        inputs, index = rows.windows(np.array([start]), length)
        outputs.append(np.asarray(_apply(network, params, inputs, rows.step[index]))[0])
    return np.concatenate(outputs)[: len(rows.step)]


@partial(jax.jit, static_argnums=0)
def _apply(network: Network, params: Any, inputs: Inputs, step: Any) -> Any:
    return network.apply(params, inputs, step)


def init_params(network: Network, state: Any) -> Any:
    """The params' shapes. `state` is any one observation, or its shapes."""
    config = network.config
    one_row = Inputs(
        state if config.uses_state else None,
        np.zeros((*config.frame_size[::-1], 3), np.uint8) if config.uses_frames else None,
    )
    history = np.zeros((config.history_steps, config.width), np.float32)
    return jax.eval_shape(
        partial(network.init, method="advance"), jax.random.key(0), history, one_row
    )
