"""Recorded rows as a network's inputs, with the frames kept out of memory.

Each video is decoded once, in order, into a temporary file of small frames. A subsequence is then
one read, so training never waits for a decoder, however large the video.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import jax
import numpy as np
import polars as pl

from ranni_datasets.errors import RanniError
from ranni_datasets.selection import Selection
from ranni_datasets.ui.console import tracked
from ranni_models.frames import read_frames
from ranni_models.nn.observation import Observation
from ranni_models.nn.window_network import Inputs, PartsConfig


@dataclass(frozen=True)
class Rows:
    config: PartsConfig
    step: np.ndarray
    state: Observation | None
    frame_file: IO[bytes]

    def windows(self, starts: np.ndarray, length: int) -> tuple[Inputs, np.ndarray]:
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
def open_rows(
    selection: Selection, steps: pl.DataFrame, state: Observation | None, config: PartsConfig
) -> Iterator[Rows]:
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
        yield Rows(config, steps["step"].to_numpy(), state, file)
