"""Feeding recorded rows to a history network, to train it and to run it.

Each video is decoded once, in order, into a temporary file of small frames. A subsequence is then
one read, so training never waits for a decoder, however large the video.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import jax
import numpy as np
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.selection import Selection
from ranni_datasets.ui.console import tracked
from ranni_datasets.util.frames import read_frames
from ranni_models.nn.history_network import HistoryConfig, HistoryNetwork, Inputs
from ranni_models.nn.observation import Observation
from ranni_models.nn.train import minimise

VALIDATIONS = 8
MAX_VALIDATION_BATCHES = 40


@dataclass(frozen=True)
class HistoryData:
    config: HistoryConfig
    step: np.ndarray
    state: Observation | None
    frame_file: IO[bytes]

    def subsequences(self, starts: np.ndarray, length: int) -> tuple[Inputs, np.ndarray]:
        """Inputs for `length` rows from each start, with their history, and those rows' indices."""
        lead = self.config.history_steps - 1
        index = (starts[:, None] + np.arange(-lead, length)).clip(0, len(self.step) - 1)
        frames = (
            np.stack([self._frames(rows) for rows in index]) if self.config.uses_frames else None
        )
        return Inputs(jax.tree.map(lambda x: x[index], self.state), frames), index[:, lead:]

    def _frames(self, rows: np.ndarray) -> np.ndarray:
        width, height = self.config.frame_size
        first, count, size = int(rows[0]), int(rows[-1] - rows[0]) + 1, 3 * width * height
        self.frame_file.seek(first * size)
        frames = np.frombuffer(self.frame_file.read(count * size), np.uint8)
        return frames.reshape(count, height, width, 3)[rows - first]


@contextmanager
def open_history_data(
    selection: Selection, steps: pl.DataFrame, state: Observation | None, config: HistoryConfig
) -> Iterator[HistoryData]:
    """`steps` has `episode_id`, `step` and `video_time_s`."""
    revision = selection.revision
    with tempfile.TemporaryFile(dir=revision.store.root) as file:
        videos = dict(selection.episodes.select("episode_id", "video").iter_rows())
        episodes = (
            steps.select("episode_id", "video_time_s").partition_by("episode_id")
            if config.uses_frames
            else []
        )
        for rows in tracked(episodes, "Decoding"):
            if (video := videos[rows["episode_id"][0]]) is None:
                raise RanniError(
                    f"Episode {rows['episode_id'][0]} has no video, and this model needs frames."
                )
            times_s = rows["video_time_s"].forward_fill().fill_null(0)
            for frame in read_frames(revision.media_path(video), times_s, *config.frame_size):
                file.write(frame.tobytes())
        yield HistoryData(config, steps["step"].to_numpy(), state, file)


def fit_network(
    network: HistoryNetwork,
    rows: HistoryData,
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
        inputs, index = rows.subsequences(starts, config.window_steps)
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


def _evenly_spaced(mask: np.ndarray, config: HistoryConfig) -> list[np.ndarray]:
    """The start rows of minibatches that cover the masked rows, or an even sample of them."""
    rows, size = np.flatnonzero(mask), config.batch_windows
    count = min(-(-len(rows) // (size * config.window_steps)), MAX_VALIDATION_BATCHES)
    return np.split(rows[np.linspace(0, len(rows) - 1, count * size, dtype=int)], count)


def run_network(network: HistoryNetwork, params: Any, rows: HistoryData) -> np.ndarray:
    """The outputs, as [row, output]."""
    length, outputs = 256 if network.config.uses_frames else 4096, []
    for start in range(0, len(rows.step), length):
        inputs, index = rows.subsequences(np.array([start]), length)
        outputs.append(np.asarray(_apply(network, params, inputs, rows.step[index]))[0])
    return np.concatenate(outputs)[: len(rows.step)]


@partial(jax.jit, static_argnums=0)
def _apply(network: HistoryNetwork, params: Any, inputs: Inputs, step: Any) -> Any:
    return network.apply(params, inputs, step)


def init_params(network: HistoryNetwork, state: Any) -> Any:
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
