"""The supervised training loop: AdamW on minibatches, keeping the params that validate best."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import numpy as np
import optax
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import progress
from ranni_datasets.util.files import Document
from ranni_datasets.util.settings import with_seed
from ranni_models.nn.packing import pack_episodes

Loss = Callable[..., jax.Array]  # loss(params, *minibatch), a scalar
Sampler = Callable[[int], tuple]  # draws a minibatch for the ensemble member with that index


class OptimiserConfig(Document):
    seed: int = Field(default=0, ge=0, lt=2**31)
    updates: PositiveInt = Field(default=1500, le=10**8)
    learning_rate: PositiveFloat = 4e-3
    weight_decay: NonNegativeFloat = 0.05

    def changed(self, seed: int, settings: Mapping[str, Any] | None) -> Self:
        return self.parse(dict(self) | with_seed(settings, seed), "The config")

    def optimiser(self) -> optax.GradientTransformation:
        warmup = self.updates // 20
        schedule = optax.warmup_cosine_decay_schedule(0, self.learning_rate, warmup, self.updates)
        adamw = optax.adamw(schedule, weight_decay=self.weight_decay)
        return optax.flatten(optax.chain(optax.clip_by_global_norm(1), adamw))


def minimise(
    loss: Loss,
    ensemble: Sequence[Any],
    parts: Sequence[Callable[[], Sampler]],
    validation: Callable[[], Iterable[tuple]],
    config: OptimiserConfig,
    validations: int = 10,
) -> list[Any]:
    """Train each of the initial params in `ensemble`, and return each at its least validation loss.

    Each of `parts` loads a part of the training set, so that only one is in memory at a time.
    """
    optimiser, devices, evaluate = config.optimiser(), jax.local_devices(), jax.jit(loss)
    step = jax.jit(partial(_sgd_step, loss, optimiser), donate_argnums=0)
    init = jax.jit(lambda params: (params, optimiser.init(params)))
    states = [jax.device_put(init(x), devices[i % len(devices)]) for i, x in enumerate(ensemble)]
    best, best_loss = list(ensemble), np.full(len(ensemble), np.inf)
    rounds = max(validations, len(parts))
    done = -(-np.arange(rounds + 1) * config.updates // rounds)  # updates before each round

    def train_round(sample: Sampler, number: int, member: int) -> None:
        for _ in range(done[number], done[number + 1]):
            states[member] = step(states[member], sample(member))
        params = states[member][0]
        if (found := np.mean([evaluate(params, *x) for x in validation()])) < best_loss[member]:
            best[member], best_loss[member] = jax.tree.map(np.array, params), found

    with progress("Fitting", config.updates) as report, ThreadPoolExecutor(len(devices)) as pool:
        for load, numbers in zip(parts, np.array_split(range(rounds), len(parts)), strict=True):
            sample = load()
            for number in numbers:
                list(pool.map(partial(train_round, sample, number), range(len(ensemble))))
                report(int(done[number + 1]), f"validation loss {best_loss.mean():.4f}")
            del sample
    if not np.isfinite(best_loss).all():
        raise RanniError("The fit diverged. Lower learning_rate.")
    return best


def _sgd_step(
    loss: Loss, optimiser: optax.GradientTransformation, state: tuple, minibatch: tuple
) -> tuple:
    params, opt_state = state
    updates, opt_state = optimiser.update(jax.grad(loss)(params, *minibatch), opt_state, params)
    return optax.apply_updates(params, updates), opt_state


class SequenceConfig(OptimiserConfig):
    members: int = Field(default=1, ge=1, le=64)  # the size of the ensemble
    width: int = Field(ge=1, le=4096)
    window_steps: int = Field(ge=2, le=512)  # the length of a training subsequence
    batch_windows: int = Field(ge=1, le=512)  # subsequences in a minibatch


class EpisodeRows(NamedTuple):
    """Whole episodes, concatenated."""

    rows: Any  # a pytree of arrays, [row, ...]
    step: np.ndarray

    def at(self, index: np.ndarray) -> tuple[Any, np.ndarray]:
        """Those rows, and whether each is the first of an episode."""
        return jax.tree.map(lambda column: column[index], self.rows), self.step[index] == 0


def fit_sequences(
    loss: Loss,
    init_params: Callable[[Any], Any],
    parts: Sequence[Callable[[], EpisodeRows]],
    validation: EpisodeRows,
    config: SequenceConfig,
) -> Any:
    """Train a recurrent ensemble on random subsequences, and return its params, stacked.

    `loss(params, rows, first)` takes [time, batch] arrays. `init_params` takes a PRNG key.
    """
    rngs = np.random.default_rng(config.seed).spawn(config.members)
    time = np.arange(config.window_steps)[:, None]

    def sampler(load: Callable[[], EpisodeRows]) -> Sampler:
        part = load()
        if (starts := len(part.step) - config.window_steps + 1) < 1:
            raise RanniError(f"Fitting needs {config.window_steps} steps or more. Record more.")
        return lambda member: part.at(
            rngs[member].integers(starts, size=config.batch_windows) + time
        )

    keys = jax.random.split(jax.random.key(config.seed), config.members)
    ensemble = list(map(jax.jit(init_params), keys))
    whole = validation.at(pack_episodes(validation.step).rows)
    best = minimise(loss, ensemble, [partial(sampler, x) for x in parts], lambda: [whole], config)
    return jax.tree.map(lambda *members: np.stack(members), *best)
