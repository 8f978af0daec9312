"""Reading many videos at once: on threads here, or on a Dask cluster."""

import os
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

from ranni_datasets.errors import RanniError, import_extra
from ranni_datasets.ui.console import progress
from ranni_ingest.clips.reading import Found, read_video, read_video_elsewhere
from ranni_ingest.clips.request import Login, Settings, Video

MAX_DEFAULT_JOBS = 4  # Past this, spare cores do more good in the decoders.
CONNECT_TIMEOUT_S = 10

Finished = Generator[tuple[Video, Future[Found]]]


def read_here(
    videos: Sequence[Video], settings: Settings, login: Login, jobs: int | None
) -> Finished:
    """Yield each video when it has been read. Its clips are deleted when the next is asked for.

    Threads suffice, as decoding, encoding and OpenCV all release the interpreter's lock.
    """
    cores = os.cpu_count() or 1
    jobs = min(jobs or min(cores, MAX_DEFAULT_JOBS), len(videos))
    stopping, states = threading.Event(), [("waiting", 0.0)] * len(videos)

    def report(index: int, stage: str, share: float) -> None:
        if stopping.is_set():
            raise CancelledError
        states[index] = stage, share

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="ranni-")))
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)  # On strips this small, its own threads only get in the way.
        pool = ThreadPoolExecutor(jobs)
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(stopping.set)
        show = stack.enter_context(progress("Videos", len(videos)))
        threads = min(cores // jobs + 1, 8)
        pending = {
            pool.submit(
                read_video, video, settings, login, folder / str(i), threads, partial(report, i)
            ): i
            for i, video in enumerate(videos)
        }
        while pending:
            for future in wait(pending, 0.2, FIRST_COMPLETED).done:
                index = pending.pop(future)
                yield videos[index], future
                (folder / str(index)).unlink(missing_ok=True)
            busy = [states[i] for i in pending.values() if states[i][0] != "waiting"]
            done = len(videos) - len(pending) + sum(x for stage, x in busy if stage == "reading")
            show(round(done, 2), ", ".join(f"{stage} {share:.0%}" for stage, share in busy))


def read_on_cluster(
    videos: Sequence[Video], settings: Settings, login: Login, scheduler: str
) -> Finished:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RanniError(
            f"No Dask scheduler answers at {scheduler} ({error}). Give --dask its address, "
            "such as tcp://127.0.0.1:8786."
        ) from error
    with client, progress("Videos", len(videos)) as show:
        pending = {
            client.submit(partial(read_video_elsewhere, video, settings, login), pure=False): video
            for video in videos
        }
        # A result is fetched only when it is asked for, and then the cluster forgets it.
        for future in distributed.as_completed(pending, loop=client.loop):
            yield pending.pop(future), future
            future.release()
            show(len(videos) - len(pending))
