"""The embedding of each recorded row's frame, computed once and cached in the workspace.

The cache is keyed by encoder, video and times, so revisions and datasets share them.
"""

import hashlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from ranni_datasets.errors import RanniError
from ranni_datasets.outputs import check_outputs, output_file, stored_files
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import Selection, all_episodes
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import progress
from ranni_datasets.util.files import publish, scratch_file, sha256_of
from ranni_datasets.util.frames import read_frames
from ranni_models.embeddings.config import EncoderChoice
from ranni_models.embeddings.encoder import FrameEncoder

CHUNK_ROWS = 256  # the most that an interruption loses
COMMAND = "models embed"


class Embedded(NamedTuple):
    encoder: EncoderChoice
    frames: int
    new_frames: int


class Embeddings:
    def __init__(self, selection: Selection, encoder: FrameEncoder) -> None:
        self.selection = selection.with_video()
        if self.selection.episodes.is_empty():
            raise RanniError(
                f"{selection.revision} has no usable episode with a video. Record some with "
                "`rl udp-play --record NAME`, or import them with `ingest video`."
            )
        self.rows = self.selection.steps(["video_time_s"]).drop_nulls("video_time_s")
        self.new_frames, self._encoder = 0, encoder
        self._folder = _folder(selection.revision) / encoder.fingerprint
        self._stored = {path.stem.partition("-")[0]: path for path in self._folder.glob("*.npy")}

    def chunks(self) -> Iterator[np.ndarray]:
        """[row, width], in the order of `rows`."""
        videos = dict(self.selection.episodes.select("episode_id", "video").iter_rows())
        done = 0
        with progress("Embedding", len(self.rows)) as report:
            for (id,), rows in self.rows.group_by("episode_id", maintain_order=True):
                for chunk in self._of_video(videos[id], rows["video_time_s"].to_numpy()):
                    report(done := done + len(chunk))
                    yield chunk

    def matrix(self) -> np.ndarray:
        return np.concatenate([np.empty((0, self._encoder.width), np.float32), *self.chunks()])

    def _of_video(self, video: str, times_s: np.ndarray) -> Iterator[np.ndarray]:
        parts = np.split(times_s, range(CHUNK_ROWS, len(times_s), CHUNK_ROWS))
        keys = [hashlib.sha256(video.encode() + part.tobytes()).hexdigest()[:32] for part in parts]
        found = [self._is_stored(key) for key in keys]
        wanted_s = times_s[~np.repeat(found, [len(part) for part in parts])]
        frames = self._frames(video, wanted_s)
        for key, part, is_stored in zip(keys, parts, found, strict=True):
            if not is_stored:
                self._store(key, np.stack([*map(self._encoder, islice(frames, len(part)))]))
            yield np.load(self._stored[key], allow_pickle=False)

    def _frames(self, video: str, times_s: np.ndarray) -> Iterator[np.ndarray]:
        """Decoded at full size, so that they are resized exactly as live ones are."""
        path = self.selection.revision.media_path(video)
        with av.open(path, format="mp4") as container:
            stream = container.streams.video[0]
            width, height = stream.cctx.width, stream.cctx.height
        yield from read_frames(path, times_s, width, height)

    def _is_stored(self, key: str) -> bool:
        """A file that does not match the hash in its name is made again."""
        path = self._stored.get(key)
        if path is not None and path.stem != f"{key}-{sha256_of(path)}":
            self._stored.pop(key).unlink(missing_ok=True)
        return key in self._stored

    def _store(self, key: str, chunk: np.ndarray) -> None:
        with scratch_file(self._folder) as scratch:
            with scratch.open("wb") as file:
                np.save(file, chunk)
            self._stored[key] = self._folder / f"{key}-{sha256_of(scratch)}.npy"
            publish(scratch, self._stored[key])
        self.new_frames += len(chunk)


def embed_dataset(
    dataset: str | Revision,
    out: Path | str | None = None,
    *,
    encoder: str | Path | None = None,
    image_size: int | None = None,
    force: bool = False,
    workspace: Workspace = None,
) -> Embedded:
    """Store the embeddings that are missing, and make this encoder the dataset's default.

    `out` is a Parquet file to write, of `episode_id`, `step` and `embedding`.
    """
    revision = open_dataset(dataset, workspace)
    usual = usual_encoder(revision)
    check_outputs({COMMAND: out}, force=force, inputs=stored_files(encoder or usual.name))
    chosen = FrameEncoder(encoder or usual.name, image_size or usual.image_size)
    embeddings = Embeddings(all_episodes(revision), chosen)
    for _ in embeddings.chunks():
        pass
    chosen.choice.save(_folder(revision) / f"{revision.name}.json")
    if out is not None:
        table = embeddings.rows.select("episode_id", "step")
        with output_file(out, COMMAND, force=force) as scratch:
            table.with_columns(embedding=embeddings.matrix()).write_parquet(scratch)
    return Embedded(chosen.choice, len(embeddings.rows), embeddings.new_frames)


def usual_encoder(revision: Revision) -> EncoderChoice:
    """The encoder that the dataset was last embedded with, or else the default one."""
    path = _folder(revision) / f"{revision.name}.json"
    return EncoderChoice.load(path) if path.exists() else EncoderChoice()


def _folder(revision: Revision) -> Path:
    return revision.store.root / "embeddings"
