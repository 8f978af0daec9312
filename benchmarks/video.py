"""Accuracy of the HUD reader on real stills and moving fights, and speed of `ingest video`.

Usage: python benchmarks/video.py FRAMES [accuracy|fights|speed|memory]...

FRAMES holds the stills and their labels.csv.
"""

import csv
import itertools
import os
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from measure import print_records, print_table, run_command
from moving_fights import Change, write_fight

from ranni_datasets.game.profile import USUAL_STEP_HZ
from ranni_ingest import ingest_videos
from ranni_ingest.clips.frames import plan_steps
from ranni_ingest.clips.hud import Hud, find_hud
from ranni_ingest.clips.layout import Colour, Layout, load_layout
from ranni_ingest.clips.picture import Picture

CODECS = {
    "libx264": {"preset": "veryfast"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
    "libsvtav1": {"preset": "12"},
}
SHOTS = ("sentinel_1", "sentinel_1", "sentinel_1", "sentinel_2", "died_margit")  # 1 s each
LAP_S, LAPS = len(SHOTS), 4
VIDEOS = {  # codec, height and frames a second
    "H.264, 1080p60": ("libx264", 1080, 60),
    "VP9, 1080p60": ("libvpx-vp9", 1080, 60),
    "AV1, 1080p60": ("libsvtav1", 1080, 60),
    "H.264, 720p30": ("libx264", 720, 30),
}
FIGHT_ENCODINGS = ((256, 23), (256, 30), (360, 30), (480, 33), (720, 33))  # height and CRF
FIRST_SEED, FIGHTS_EACH = 100, 4  # The reader was tuned on seeds below 26.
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


def matched(found: list[Change], true: list[Change], within_s: float, share: float) -> int:
    """How many true changes have a found one of their own, that near in time and size."""
    left = list(found)
    for at_s, size in true:
        near = [x for x in left if abs(x[0] - at_s) <= within_s and abs(x[1] - size) <= share]
        if near:
            left.remove(near[0])
    return len(found) - len(left)


def ingested_changes(path: Path, column: str) -> list[Change]:
    revision = ingest_videos(path, path.stem, workspace=path.parent).revision
    if revision is None:
        return []
    steps = revision.polars().join(revision.polars("episodes"), "episode_id").collect()
    times_s = steps["source_start_s"] + steps["time_s"] + 0.5 / USUAL_STEP_HZ
    return [(at_s, size) for at_s, size in zip(times_s, steps[column], strict=True) if size]


def fights(frames: Path, folder: Path) -> None:
    """Hits on the hero and blows on the boss, together. "Exact" is within 0.25 s and 0.03."""
    seeds, totals = itertools.count(FIRST_SEED), defaultdict(Counter)
    for height, crf in FIGHT_ENCODINGS:
        for seed in itertools.islice(seeds, FIGHTS_EACH):
            fight = write_fight(frames, path := folder / f"fight{seed}.mp4", seed, height, crf)
            for column, true in (("taken", fight.hits), ("dealt", fight.blows)):
                found = ingested_changes(path, f"damage_{column}_frac")
                hit, exact = matched(found, true, 0.5, 1), matched(found, true, 0.25, 0.03)
                for row in (f"{height}p, CRF {crf}", "washed out" if seed % 2 else "as lit", "all"):
                    totals[row].update(
                        hits=len(true), found=hit, invented=len(found) - hit, exact=exact
                    )
    print_records([{"fights": name} | counts for name, counts in sorted(totals.items())])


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
                shift = int(lap * LAP_S / packet.time_base)
                packet.pts, packet.dts, packet.stream = (
                    packet.pts + shift,
                    packet.dts + shift,
                    stream,
                )
                copy.mux(packet)
    return path


def decoded_steps(path: Path, fps: int) -> list[int]:
    """The timestamps of the frames that steps show. PyAV skips what no such frame builds on."""
    shown = {int(step * fps / USUAL_STEP_HZ) for step in range(int(LAPS * LAP_S * USUAL_STEP_HZ))}
    with av.open(path) as container:
        stream, found = container.streams.video[0], []
        wanted = {round(index / fps / stream.time_base) for index in shown}
        stream.cctx.thread_type = "AUTO"
        stream.cctx.open()
        for packet in container.demux(stream):
            stream.cctx.skip_frame = "DEFAULT" if packet.pts in wanted else "NONREF"
            found += [frame.pts for frame in packet.decode() if frame.pts in wanted]
    return found


def ingest(path: Path, attempts: int) -> None:
    with tempfile.TemporaryDirectory() as workspace:
        (result,) = ingest_videos(path, "bench", workspace=workspace).videos
    assert result.attempts == attempts, result


def elapsed_s(work: Callable[[], Any]) -> float:
    started_s = time.perf_counter()
    work()
    return time.perf_counter() - started_s


def speed(frames: Path, folder: Path) -> None:
    """PyAV only decodes, so it is a ceiling for the whole ingest and not a rival."""
    rows = []
    for name, (codec, height, fps) in VIDEOS.items():
        write_panned(frames, lap := folder / f"{codec}-{height}p{fps}.mp4", codec, height, fps)
        path = repeated(lap, LAPS)
        ingest(lap, 1)  # loads the libraries
        assert decoded_steps(path, fps) == plan_steps(path, USUAL_STEP_HZ, 0, None).pts.tolist()
        works = partial(ingest, path, LAPS), partial(decoded_steps, path, fps)
        ours, bare = (
            LAPS * LAP_S * fps / np.min([[*map(elapsed_s, works)] for _ in range(2)], axis=0)
        )
        rows.append((name, f"{ours:,.0f}", f"{bare:,.0f}", f"{ours / bare:.0%}"))
    print_table(("Video", "Whole ingest", "PyAV, decoding alone", "Share"), rows)


def memory(frames: Path, folder: Path) -> None:
    write_panned(frames, lap := folder / "small.mp4", "libx264", 360, 10)
    rows = []
    for laps in (2, 12, 120):
        arguments = ("video", repeated(lap, laps), "--dataset", f"d{laps}")
        seconds, megabytes = run_command(folder, "ingest", *arguments)
        rows.append({"video_s": laps * LAP_S, "command_s": seconds, "peak_mb": megabytes})
    print_records(rows, "The command, at 360p")


if __name__ == "__main__":
    os.environ["SVT_LOG"] = "1"  # The AV1 encoder is talkative.
    parts = {"accuracy": accuracy, "fights": fights, "speed": speed, "memory": memory}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[2:] or parts:
            parts[part](Path(sys.argv[1]), Path(scratch))
