"""Accuracy of the HUD reader on real stills, and speed of `ingest video`.

Usage: python benchmarks/video.py FRAMES [accuracy|speed|memory]...

FRAMES holds the stills and their labels.csv.
"""

import csv
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from measure import run_command

from ranni_datasets.console import print_records
from ranni_ingest import ingest_videos
from ranni_ingest.clips.hud import Hud, find_hud
from ranni_ingest.clips.layout import Colour, Layout, load_layout
from ranni_ingest.clips.picture import Picture

CODECS = {
    "libx264": {"preset": "veryfast"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
    "libsvtav1": {"preset": "12"},
}
SHOTS = ("sentinel_1", "sentinel_1", "sentinel_1", "sentinel_2", "died_margit")  # 1 s each
Label = dict[str, str]


def scores(labels: list[Label], huds: list[Hud]) -> dict[str, Any]:
    pairs = list(zip(labels, huds, strict=True))
    boss = [
        abs(hud.boss_hp_frac - float(label["boss_hp_frac"]))
        for label, hud in pairs
        if label["boss_hp_frac"] and hud.boss_hp_frac is not None
    ]
    partly_filled = [
        abs(hud.hp.frac - float(label["hero_hp_frac"])) if hud.hp else 1
        for label, hud in pairs
        if 0 < float(label["hero_hp_frac"] or 0) < 1
    ]
    return {
        "boss error": round(float(np.mean(boss)), 4),
        "boss bars wrong": sum(bool(x["boss_hp_frac"]) != bool(hud.bosses) for x, hud in pairs),
        "hero error": round(float(np.mean(partly_filled)), 4),
        "hero bars wrong": sum(bool(x["hero_hp_frac"]) != bool(hud.hp) for x, hud in pairs),
        "banners wrong": sum(label["banner"] != hud.banner for label, hud in pairs),
    }


def candidate_layouts() -> list[Layout]:
    """A grid over the thresholds that are a matter of choice, and not of how the game draws."""
    layout, candidates = load_layout(), []
    for saturation, tick, share in itertools.product(
        (120, 150, 180), (15, 25, 35), (0.3, 0.45, 0.6)
    ):
        fill = Colour(**layout.boss.fill.model_dump() | {"saturation": (saturation, 255)})
        boss = layout.boss.model_copy(update={"fill": fill})
        changes = {"boss": boss, "tick_contrast": tick, "track_share": share}
        candidates.append(layout.model_copy(update=changes))
    return candidates


def held_out(labels: list[Label], pictures: list[Picture]) -> list[Hud]:
    """Each source is read with the thresholds that do best on all the others."""
    tried = [[find_hud(x, layout) for x in pictures] for layout in candidate_layouts()]

    def loss(source: str, huds: list[Hud]) -> float:
        others = [i for i, label in enumerate(labels) if label["source_repo"] != source]
        return sum(scores([labels[i] for i in others], [huds[i] for i in others]).values())

    sources = [label["source_repo"] for label in labels]
    best = {source: min(tried, key=partial(loss, source)) for source in set(sources)}
    return [best[source][i] for i, source in enumerate(sources)]


def compressed(image: np.ndarray, height: int) -> Picture:
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.width, encoder.height, encoder.pix_fmt = height * 16 // 9, height, "yuv420p"
    encoder.options = {"qp": "28", "preset": "superfast"}
    image = cv2.resize(image, (encoder.width, height), interpolation=cv2.INTER_AREA)
    packets = encoder.encode(av.VideoFrame.from_ndarray(image, "bgr24")) + encoder.encode(None)
    return Picture.of_frame(next(x for packet in [*packets, None] for x in decoder.decode(packet)))


def accuracy(frames: Path, _: Path) -> None:
    labels = list(csv.DictReader((frames / "labels.csv").read_text("utf-8").splitlines()))
    images, layout = [cv2.imread(str(frames / x["file"])) for x in labels], load_layout()
    pictures = [Picture.of_image(image) for image in images]
    read = {
        "held out": held_out(labels, pictures),
        "as shipped": [find_hud(x, layout) for x in pictures],
    }
    for height in (360, 720, 2160):
        read[f"H.264 {height}p"] = [find_hud(compressed(x, height), layout) for x in images]
    print_records([{"stills": name} | scores(labels, huds) for name, huds in read.items()])


def write_panned(frames: Path, path: Path, codec: str, height: int, fps: int) -> None:
    """One attempt of 5 s, at 5 Mbit/s for 1080p60. The scene moves, and the HUD stays."""
    size = (height * 16 // 9, height)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=fps, options=CODECS[codec])
        stream.cctx.width, stream.cctx.height = size
        stream.cctx.bit_rate = int(5e6 * (height / 1080) ** 1.5 * (fps / 60) ** 0.5)
        for second, name in enumerate(SHOTS):
            image = cv2.resize(cv2.imread(str(frames / f"{name}.jpg")), size)
            for index in range(second * fps, (second + 1) * fps):
                moved = np.roll(image, index * height * 10 // (27 * fps), axis=1)
                for top, bottom in ((0.03, 0.1), (0.44, 0.57), (0.76, 0.83)):
                    rows = slice(int(top * height), int(bottom * height))
                    moved[rows] = image[rows]
                container.mux(stream.encode(av.VideoFrame.from_ndarray(moved, "bgr24")))
        container.mux(stream.encode())


def repeated(source: Path, times: int) -> Path:
    path = source.with_stem(f"{source.stem}x{times}")
    with av.open(source) as original, av.open(path, "w") as copy:
        stream = copy.add_stream_from_template(original.streams.video[0], opaque=True)
        for lap in range(times):
            original.seek(0)
            for packet in (x for x in original.demux() if x.dts is not None):
                shift = int(lap * len(SHOTS) / packet.time_base)
                packet.pts, packet.dts, packet.stream = (
                    packet.pts + shift,
                    packet.dts + shift,
                    stream,
                )
                copy.mux(packet)
    return path


def bare_decoding(path: Path) -> int:
    with av.open(path) as container:
        container.streams.video[0].cctx.thread_type = "AUTO"
        return sum(1 for _ in container.decode(video=0))


def seeking(path: Path, fps: int, count: int = 12) -> int:
    """Upstream's way: seek to every second frame, and shrink it. Returns the frames covered."""
    capture = cv2.VideoCapture(str(path))
    for index in np.linspace(0, len(SHOTS) * fps - 2, count):  # spread, as the cost varies
        capture.set(cv2.CAP_PROP_POS_FRAMES, index // 2 * 2)
        cv2.resize(cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB), (256, 144))
    return 2 * count


def ingesting(path: Path, frames: int, attempts: int) -> int:
    with tempfile.TemporaryDirectory() as workspace:
        (result,) = ingest_videos(path, "bench", workspace=workspace).videos
    assert result.attempts == attempts, result
    return frames


def frames_a_second(work: Callable[[], int]) -> float:
    started = time.perf_counter()
    return work() / (time.perf_counter() - started)


def speed(frames: Path, folder: Path, laps: int = 4) -> None:
    rows = []
    for codec, height, fps in [
        *((x, 1080, 60) for x in CODECS),
        ("libx264", 1080, 30),
        ("libx264", 720, 30),
    ]:
        lap = folder / f"{codec}-{height}p{fps}.mp4"
        write_panned(frames, lap, codec, height, fps)
        path = repeated(lap, laps)
        ingesting(lap, 0, 1)  # loads the libraries
        works = (
            partial(bare_decoding, path),
            partial(ingesting, path, laps * len(SHOTS) * fps, laps),
            partial(seeking, path, fps),
        )
        bare, ours, upstream = np.max([[*map(frames_a_second, works)] for _ in range(2)], axis=0)
        rows.append(
            {"video": lap.stem, "ingest": round(ours), "PyAV": round(bare)}
            | {"share": f"{ours / bare:.0%}", "upstream": round(upstream, 1)}
            | {"times": round(ours / upstream)}
        )
    print_records(rows, "Source frames a second")


def memory(frames: Path, folder: Path) -> None:
    write_panned(frames, lap := folder / "small.mp4", "libx264", 360, 10)
    rows = []
    for laps in (2, 12, 120):
        arguments = ("video", repeated(lap, laps), "--dataset", f"d{laps}")
        seconds, megabytes = run_command(folder, "ingest", *arguments)
        rows.append({"video_s": laps * len(SHOTS), "command_s": seconds, "peak_mb": megabytes})
    print_records(rows, "The command, at 360p")


if __name__ == "__main__":
    os.environ["SVT_LOG"] = "1"  # The AV1 encoder is talkative.
    parts = {"accuracy": accuracy, "speed": speed, "memory": memory}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[2:] or parts:
            parts[part](Path(sys.argv[1]), Path(scratch))
