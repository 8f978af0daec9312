"""Starting PPO from another run or from a clone."""

from typing import Any, NamedTuple

import jax
import numpy as np

from ranni_datasets.revision import open_dataset
from ranni_datasets.selection import all_episodes
from ranni_datasets.ui.console import note
from ranni_models.cloning.model import Clone
from ranni_models.nn.train import EpisodeRows, OptimiserConfig, minimise
from ranni_models.observations.raw import (
    RAW_COLUMNS,
    RawObservation,
    recorded_observations,
    run_along_episodes,
)
from ranni_models.twin.sim.rollout import play_fights
from ranni_rl.ppo.config import NetworkConfig
from ranni_rl.tasks.boss.run import BossRun

EPISODES, EPISODE_STEPS = 128, 512
MAX_RECORDED_STEPS = 2**16
BATCH_ROWS = 1024
OPTIMISER = OptimiserConfig(updates=1200, learning_rate=5e-3, weight_decay=0)
EPSILON = 0.01  # of flipping a key, to cover states that the teacher would not reach by itself
LABEL_SMOOTHING = 0.02  # so that PPO still explores


class Demonstrations(NamedTuple):
    """Whole episodes, end to end."""

    raw: RawObservation
    step: np.ndarray
    key_probs: np.ndarray  # the teacher's


def initial_params(run: BossRun, origin: BossRun) -> Any:
    """The origin's params, if the networks match. Otherwise its policy is distilled."""
    if origin.clone is None and _has_same_network(run, origin) and (same := run.params_of(origin)):
        return same
    note(f"Teaching the new network to act as {origin.folder} does.")
    if origin.clone and origin.frame_size:  # The twin has no frames to show it.
        return _distil(run, _recorded(origin, origin.clone))
    return _distil(run, _simulated(run, origin))


def _has_same_network(run: BossRun, other: BossRun) -> bool:
    shape = set(NetworkConfig.model_fields) - {"mixed_precision"} | {"network"}
    ours, theirs = (
        (x.encoder, x.actions, x.config.model_dump(include=shape)) for x in (run, other)
    )
    return ours == theirs


def _simulated(run: BossRun, origin: BossRun) -> Demonstrations:
    teacher, seed = origin.policy.with_flips(EPSILON * run.actions.mask), run.config.seed
    chunks = play_fights(run.fight_params, teacher, EPISODES, seed, EPISODE_STEPS, refill_hp=True)
    rows = jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *(x for x, _ in chunks))
    raw, step = jax.tree.map(lambda x: x[rows.valid], rows.raw), rows.valid.nonzero()[1]
    return Demonstrations(raw, step, run_along_episodes(*origin.policy, raw, step))


def _recorded(origin: BossRun, clone: Clone) -> Demonstrations:
    every = all_episodes(open_dataset(origin.provenance.reference, origin.folder))
    sample = every.only(origin.provenance.fitted_episodes).sample(MAX_RECORDED_STEPS)
    steps = sample.steps(RAW_COLUMNS)
    keys = clone.keys_down(sample, steps)
    return Demonstrations(recorded_observations(steps), steps["step"].to_numpy(), keys)


def _distil(run: BossRun, shown: Demonstrations) -> Any:
    network, encoder = run.network, run.encoder
    observations = run_along_episodes(
        encoder, run.encoder_params, encoder.initial_state, shown.raw, shown.step
    )
    targets = LABEL_SMOOTHING + (1 - 2 * LABEL_SMOOTHING) * run.actions.from_keys(shown.key_probs)
    length = run.config.sequence_steps if network.recurrent else 1
    batch_size = max(BATCH_ROWS // length, 1)
    rows = EpisodeRows((observations, targets), shown.step)
    rng, time = np.random.default_rng(run.config.seed), np.arange(length)[:, None]

    def sample(_member: int) -> tuple:
        return rows.at(rng.integers(len(targets) - length + 1, size=batch_size) + time)

    def loss(params: Any, batch: tuple, first: Any) -> Any:
        outputs: Any = network.apply(params, batch[0], network.initial_carry(batch_size), first)
        return -network.distribution.log_prob(outputs[0], batch[1]).mean()

    key = jax.random.key(run.config.seed)
    params = jax.jit(network.init_params)(key, encoder.zeros(run.encoder_params))
    # One validation, at the end: it only checks that the fit has not diverged.
    return minimise(loss, [params], [lambda: sample], lambda: [sample(0)], OPTIMISER, 1)[0]
