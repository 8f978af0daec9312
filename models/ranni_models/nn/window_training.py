"""Fitting the network of parts to recorded rows, and running it along them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import progress
from ranni_models.nn.train import warmed_adam
from ranni_models.nn.window_network import Inputs, Network
from ranni_models.nn.window_rows import Rows

VALIDATIONS = 8
MAX_VALIDATION_BATCHES = 40

Loss = Callable[[Any, Any], Any]  # from outputs and targets, for each row


def fit_network(
    network: Network,
    rows: Rows,
    loss: Loss,
    targets: Any,
    scored: np.ndarray,
    validation: np.ndarray,
) -> Any:
    """The weights with the least loss on the `validation` rows. Only `scored` rows count."""
    config, rng = network.config, np.random.default_rng(network.config.seed)
    optimiser = warmed_adam(config.learning_rate, config.updates, config.weight_decay)

    def batch(starts: np.ndarray, counted: np.ndarray) -> tuple:
        inputs, index = rows.windows(starts, config.window_steps)
        return inputs, rows.step[index], jax.tree.map(lambda x: x[index], targets), counted[index]

    def mean_loss(weights: Any, inputs: Inputs, step: Any, wanted: Any, counted: Any) -> Any:
        return (loss(network.apply(weights, inputs, step), wanted) * counted).sum() / (
            counted.sum() + 1e-6
        )

    @jax.jit
    def update(state: tuple[Any, Any], *batch: Any) -> tuple[Any, Any]:
        change, moments = optimiser.update(
            jax.grad(mean_loss)(state[0], *batch), state[1], state[0]
        )
        return optax.apply_updates(state[0], change), moments

    learned, checked = scored & ~validation, scored & validation
    if not (learned.any() and checked.any()):
        raise RanniError("The training or the validation episodes have no usable row. Add more.")
    count = min(
        -(-checked.sum() // (config.batch_windows * config.window_steps)), MAX_VALIDATION_BATCHES
    )
    checks = np.flatnonzero(checked)[
        np.linspace(0, checked.sum() - 1, count * config.batch_windows, dtype=int)
    ]
    starts, check = np.flatnonzero(learned), jax.jit(mean_loss)
    weights = jax.jit(network.init)(jax.random.key(config.seed), *batch(starts[:1], learned)[:2])
    state, best = (weights, optimiser.init(weights)), (np.inf, weights)
    with progress("Fitting", config.updates) as report:
        for done in range(1, config.updates + 1):
            # The next batch is read while JAX is still working on the last.
            state = update(state, *batch(rng.choice(starts, config.batch_windows), learned))
            if done * VALIDATIONS // config.updates > (done - 1) * VALIDATIONS // config.updates:
                found = np.mean(
                    [check(state[0], *batch(x, checked)) for x in np.split(checks, count)]
                )
                best = min(best, (found, state[0]), key=lambda pair: pair[0])
            report(done, f"validation loss {best[0]:.4f}")
    if not np.isfinite(best[0]):
        raise RanniError("The fit diverged. Lower learning_rate.")
    return jax.device_get(best[1])


def run_network(network: Network, weights: Any, rows: Rows) -> np.ndarray:
    """[row, output]."""
    length, outputs = 256 if network.config.uses_frames else 4096, []
    for start in range(0, len(rows.step), length):
        inputs, index = rows.windows(np.array([start]), length)
        outputs.append(np.asarray(_apply(network, weights, inputs, rows.step[index]))[0])
    return np.concatenate(outputs)[: len(rows.step)]


@partial(jax.jit, static_argnums=0)
def _apply(network: Network, weights: Any, inputs: Inputs, step: Any) -> Any:
    return network.apply(weights, inputs, step)


def init_params(network: Network, state: Any) -> Any:
    """Their shapes. `state` is any one observation, or its shapes."""
    config = network.config
    one_row = Inputs(
        state if config.uses_state else None,
        np.zeros((*config.frame_size[::-1], 3), np.uint8) if config.uses_frames else None,
    )
    history = np.zeros((config.history_steps, config.width), np.float32)
    return jax.eval_shape(
        partial(network.init, method="advance"), jax.random.key(0), history, one_row
    )


def episode_numbers(steps: pl.DataFrame) -> np.ndarray:
    return np.cumsum(steps["step"].to_numpy() == 0) - 1
