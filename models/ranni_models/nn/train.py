"""Fitting a sequence model to a stream of rows, and choosing its weights on validation ones."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import numpy as np
import optax
from pydantic import Field, NonNegativeFloat, PositiveFloat

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import progress
from ranni_datasets.util.files import Document
from ranni_datasets.util.settings import with_seed
from ranni_models.nn.packing import pack_lanes

MIN_ROUNDS = 10  # The weights are validated after each.
MAX_ROUND_ROWS = 2**18

Loss = Callable[[Any, Any, Any], jax.Array]  # from weights, rows and `first`, as [time, lane]


class FitConfig(Document):
    seed: int = Field(default=0, ge=0, lt=2**31)
    members: int = Field(default=1, ge=1, le=64)  # of an ensemble
    width: int = Field(ge=1, le=4096)
    updates: int = Field(ge=1, le=10**8)
    window_steps: int = Field(ge=2, le=512)
    batch_windows: int = Field(ge=1, le=512)
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat

    def changed(self, seed: int, settings: Mapping[str, Any] | None) -> Self:
        return self.parse(dict(self) | with_seed(settings, seed), "The config")


class Stretch(NamedTuple):
    """Whole episodes, end to end."""

    rows: Any  # a tree of arrays
    step: np.ndarray

    def at(self, index: np.ndarray) -> tuple[Any, np.ndarray]:
        """Those rows, and whether each is the first of an episode."""
        return jax.tree.map(lambda column: column[index], self.rows), self.step[index] == 0

    def windows(self, rng: np.random.Generator, updates: int, config: FitConfig) -> tuple:
        """As [update, time, lane]."""
        if (room := len(self.step) - config.window_steps + 1) < 1:
            raise RanniError(f"Fitting needs {config.window_steps} steps or more. Record more.")
        starts = rng.integers(room, size=(updates, 1, config.batch_windows))
        return self.at(starts + np.arange(config.window_steps)[:, None])

    def whole(self) -> tuple:
        """As [time, lane]. Padding goes round the rows again, so that none counts far more."""
        rows = pack_lanes(self.step).rows
        return self.at((rows[0] + np.arange(len(rows))[:, None]) % len(self.step))


def warmed_adam(
    learning_rate: float, updates: int, weight_decay: float
) -> optax.GradientTransformation:
    schedule = optax.warmup_cosine_decay_schedule(0, learning_rate, updates // 20, updates)
    return optax.flatten(
        optax.chain(optax.clip_by_global_norm(1), optax.adamw(schedule, weight_decay=weight_decay))
    )


def fit_sequences(
    loss: Loss,
    init_params: Callable[[Any], Any],
    parts: Sequence[Callable[[], Stretch]],
    validation: Stretch,
    config: FitConfig,
) -> Any:
    """Minimise the loss on random windows of each part in turn. Only one part is held at a time.

    Returns the weights of each member, stacked. `init_params` takes a member's key.
    """
    drawn_rows = config.updates * config.batch_windows * config.window_steps
    rounds = max(MIN_ROUNDS, len(parts), -(-drawn_rows // MAX_ROUND_ROWS))
    optimiser = warmed_adam(config.learning_rate, config.updates, config.weight_decay)
    begin = jax.jit(lambda key: (weights := init_params(key), optimiser.init(weights)))
    train = jax.jit(partial(_round, loss, optimiser))
    keys, devices = (
        jax.random.split(jax.random.key(config.seed), config.members),
        jax.local_devices(),
    )
    states = [jax.device_put(begin(key), devices[i % len(devices)]) for i, key in enumerate(keys)]
    best, checked = [(np.inf, state[0]) for state in states], validation.whole()
    rngs = np.random.default_rng(config.seed).spawn(config.members)

    def advance(part: Stretch, member: int) -> None:
        windows = part.windows(rngs[member], -(-config.updates // rounds), config)
        states[member], validation_loss = train(states[member], windows, checked)
        if validation_loss < best[member][0]:
            best[member] = float(validation_loss), states[member][0]

    with progress("Fitting", rounds) as report, ThreadPoolExecutor(len(devices)) as pool:
        for load, numbers in zip(parts, np.array_split(range(rounds), len(parts)), strict=True):
            part = load()
            for number in numbers.tolist():
                list(pool.map(partial(advance, part), range(config.members)))
                report(number + 1, f"validation loss {np.mean([x for x, _ in best]):.4f}")
            del part
    if not np.isfinite([x for x, _ in best]).all():
        raise RanniError("The fit diverged. Lower learning_rate.")
    return jax.tree.map(lambda *each: np.stack(each), *jax.device_get([one for _, one in best]))


def _round(
    loss: Loss,
    optimiser: optax.GradientTransformation,
    state: tuple,
    windows: tuple,
    checked: tuple,
) -> tuple[tuple, jax.Array]:
    def update(state: tuple, batch: tuple) -> tuple[tuple, None]:
        change, moments = optimiser.update(jax.grad(loss)(state[0], *batch), state[1], state[0])
        return (optax.apply_updates(state[0], change), moments), None

    state, _ = jax.lax.scan(update, state, windows)
    return state, loss(state[0], *checked)
