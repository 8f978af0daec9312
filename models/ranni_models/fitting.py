"""Fitting a sequence model to recorded episodes, and choosing its weights on validation ones."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import polars as pl
from pydantic import PositiveFloat, PositiveInt

from ranni_datasets.console import progress
from ranni_datasets.errors import RanniError
from ranni_datasets.files import Document
from ranni_datasets.selection import Selection
from ranni_datasets.splits import is_validation
from ranni_features import tables
from ranni_features.fights import load_fights
from ranni_features.runs import FIGHT_COLUMNS
from ranni_models.encoder import Observation, Vocabulary, build_vocabulary, encode_recordings
from ranni_models.lanes import pack_lanes
from ranni_models.twin.fit import fit_twin

VALIDATIONS = 10


class FitConfig(Document):
    seed: int = 0
    members: PositiveInt = 1  # of an ensemble
    width: PositiveInt
    updates: PositiveInt
    window_steps: PositiveInt
    batch_windows: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: float


class Recorded(NamedTuple):
    """Training and validation rows, encoded."""

    vocabulary: Vocabulary
    observation: Observation
    sequences: pl.DataFrame
    validation: np.ndarray


def encode_for_fitting(selection: Selection, test_fold: int | None) -> Recorded:
    held = [id for id in selection.ids if is_validation(id)]
    if not 0 < len(held) < len(selection.ids):
        raise RanniError(
            f"{selection.revision} has too few episodes to keep some for validation. Add more."
        )
    vocabulary = build_vocabulary(fit_twin(selection.without(held), test_fold))
    sequences = pl.concat(tables.sequences(load_fights(selection)))
    steps = selection.steps(FIGHT_COLUMNS).join(
        sequences, on="episode_id", how="semi", maintain_order="left"
    )
    validation = sequences["episode_id"].is_in(held).to_numpy()
    return Recorded(vocabulary, encode_recordings(vocabulary, steps), sequences, validation)


def warmed_adam(
    learning_rate: float, updates: int, weight_decay: float
) -> optax.GradientTransformation:
    schedule = optax.warmup_cosine_decay_schedule(0, learning_rate, updates // 20, updates)
    return optax.flatten(
        optax.chain(optax.clip_by_global_norm(1), optax.adamw(schedule, weight_decay=weight_decay))
    )


def fit_sequences(
    loss: Callable[[Any, Any, Any], jax.Array],
    blank_weights: Callable[[Any], Any],
    rows: Any,
    step: np.ndarray,
    validation: np.ndarray,
    config: FitConfig,
) -> Any:
    """Minimise `loss(weights, rows, first)` on random [time, lane] windows of a tree of rows.

    Returns the weights of each member, stacked. `blank_weights` takes a member's key.
    """
    starts = np.flatnonzero(np.convolve(validation, np.ones(config.window_steps), "valid") == 0)
    lanes = pack_lanes(step[validation])
    # Padding goes round the validation rows again, so that it counts none more than the rest.
    checked = np.flatnonzero(validation)[
        (lanes.rows[0] + np.arange(len(lanes.rows))[:, None]) % validation.sum()
    ]
    optimiser = warmed_adam(config.learning_rate, config.updates, config.weight_decay)

    def loss_at(weights: Any, data: tuple[Any, jax.Array], index: jax.Array) -> jax.Array:
        batch, first = jax.tree.map(lambda column: column[index], data)
        return loss(weights, batch, first)

    @jax.jit
    def train(state: tuple[Any, Any], data: Any, starts: jax.Array) -> tuple[Any, jax.Array]:
        def update(state: tuple[Any, Any], starts: jax.Array) -> tuple[tuple[Any, Any], None]:
            index = starts + jnp.arange(config.window_steps)[:, None]
            change, moments = optimiser.update(
                jax.grad(loss_at)(state[0], data, index), state[1], state[0]
            )
            return (optax.apply_updates(state[0], change), moments), None

        state, _ = jax.lax.scan(update, state, starts)
        return state, loss_at(state[0], data, jnp.asarray(checked))

    begin = jax.jit(lambda key: (weights := blank_weights(key), optimiser.init(weights)))
    keys = jax.random.split(jax.random.key(config.seed), config.members)
    devices = [
        jax.local_devices()[member % jax.local_device_count()] for member in range(config.members)
    ]
    data = {device: jax.device_put((rows, step == 0), device) for device in set(devices)}
    states = [jax.device_put(begin(key), device) for key, device in zip(keys, devices, strict=True)]
    rng, best = np.random.default_rng(config.seed), [(np.inf, state[0]) for state in states]
    shape = (config.members, -(-config.updates // VALIDATIONS), config.batch_windows)

    def advance(member: int, starts: np.ndarray) -> None:
        states[member], validation_loss = train(states[member], data[devices[member]], starts)
        if validation_loss < best[member][0]:
            best[member] = float(validation_loss), states[member][0]

    with progress("Fitting", VALIDATIONS) as report, ThreadPoolExecutor(len(data)) as pool:
        for done in range(1, VALIDATIONS + 1):
            list(pool.map(advance, range(config.members), rng.choice(starts, shape)))
            report(done, f"validation loss {np.mean([loss for loss, _ in best]):.4f}")
    return jax.tree.map(lambda *parts: np.stack(parts), *jax.device_get([one for _, one in best]))
