"""An episode's video as arrays."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError
from av.video.reformatter import VideoReformatter

from ranni_datasets.errors import DamagedDataError

_ROUNDING_S = 1e-4
_SEEK_EARLY_S = 1  # A seek goes by decoding time, and so can land a few frames late.


def read_frames(
    path: Path, times_s: Iterable[float], width: int, height: int
) -> Iterator[np.ndarray]:
    """The RGB frame shown at each ascending time. It decodes in order, and holds two frames."""
    scaler, times_s = VideoReformatter(), list(times_s)
    with _opened(path) as container:
        if times_s and times_s[0] > _SEEK_EARLY_S:
            container.seek(int((times_s[0] - _SEEK_EARLY_S) * av.time_base))
        frames = chain(container.decode(video=0), [None])
        shown, upcoming, pixels = next(frames), next(frames, None), None
        if shown is None:
            raise DamagedDataError(f"{path} holds no frames. Import it again.")
        for time_s in times_s:
            while upcoming is not None and (upcoming.time or 0) <= time_s + _ROUNDING_S:
                shown, upcoming, pixels = upcoming, next(frames), None
            if pixels is None:
                scaled = scaler.reformat(shown, width, height, "rgb24", interpolation="AREA")
                pixels = scaled.to_ndarray()
            yield pixels


def frame_size(path: Path) -> tuple[int, int]:
    """Width and height."""
    with _opened(path) as container:
        decoder = container.streams.video[0].cctx
        return decoder.width, decoder.height


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        with av.open(path, format="mp4") as container:
            yield container
    except (FFmpegError, IndexError) as error:
        raise DamagedDataError(f"{path} is not a readable video ({error}).") from error
