"""Videos as recorders leave them, and games that do not fill the picture."""

from pathlib import Path

import av
import cv2
import pytest
from footage import still, write_footage
from pytest import approx
from support import real

from ranni_ingest import ingest_videos, read_hud

AWKWARD = "footage/awkward"
SHOTS = [("loading_1", 0.5), ("margit_a_0210", 1), ("margit_a_0841", 1), ("died_margit", 0.5)]


@pytest.fixture(autouse=True)
def no_ocr(monkeypatch):
    monkeypatch.setattr("ranni_ingest.clips.pipeline.ocr_is_installed", lambda: False)


def assert_attempts(path, *expected):
    """Each is its start, end, outcome and hits. Returns what the user is told."""
    revision, (result,) = ingest_videos(path, "v", step_hz=6)
    episodes = revision.polars("episodes").sort("source_start_s").collect()
    found = episodes.select("source_start_s", "steps", "outcome", "hits").rows()
    assert [(start, start + steps / 6, *rest) for start, steps, *rest in found] == [
        (approx(start, abs=0.2), approx(end, abs=0.2), *rest) for start, end, *rest in expected
    ]
    return result.message


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("hdr_pq.mp4", "dataset: 2."),
        ("restart.ts", "dataset: 2."),
        ("rotated.mp4", "dataset: 2."),
        ("titlebar.mp4", "dataset: 2."),
        ("crashed_frag.mp4", "cut short at 20.0 s, and was read that far."),
        ("one_bad_packet.mp4", "at 11.7 s. The rest was read."),
    ],
)
def test_awkward_files_give_both_attempts(name, ending):
    video = real(AWKWARD) / name
    assert assert_attempts(video, (1, 9, "died", 3), (13, 19, "won", 1)).endswith(ending)


def remuxed(path, shift_s=0, cover=False, without_s=(0, 0), shots=SHOTS):
    with av.open(write_footage("plain.mp4", shots, fps=24)) as source, av.open(path, "w") as copy:
        if cover:
            picture = copy.add_stream("mjpeg")
            picture.cctx.width, picture.cctx.height, picture.cctx.pix_fmt = 640, 640, "yuvj420p"
        stream = copy.add_stream_from_template(source.streams.video[0])
        if cover:
            copy.mux(picture.encode(av.VideoFrame(640, 640, "yuvj420p")) + picture.encode())
        for packet in (x for x in source.demux() if x.dts is not None):
            if not without_s[0] < packet.dts * packet.time_base < without_s[1]:
                shift = int(shift_s / packet.time_base)
                packet.pts, packet.dts, packet.stream = (
                    packet.pts + shift,
                    packet.dts + shift,
                    stream,
                )
                copy.mux(packet)
    return path


@pytest.mark.parametrize(
    ("name", "how"), [("v.mkv", {"cover": True}), ("v.ts", {"shift_s": 2**33 / 90_000 - 1})]
)
def test_a_cover_picture_and_a_clock_that_wraps_change_nothing(name, how):
    assert_attempts(remuxed(name, **how), (0.5, 2.5, "died", 2))


def test_a_torn_matroska_file_is_read_as_far_as_it_goes():
    whole = Path(write_footage("v.mkv", [*SHOTS, ("nohud_gold", 1), ("explore_8", 1)])).read_bytes()
    Path("v.mkv").write_bytes(whole[:-20_000])
    assert "cut short at" in assert_attempts("v.mkv", (0.5, 2.5, "died", 2))


def test_a_hole_in_a_file_is_unknown_and_not_a_still_moment():
    path = remuxed("v.ts", without_s=(1.5, 3), shots=[("sentinel_1", 6)])
    assert "damaged or missing at 1." in assert_attempts(path, (0, 6, "unknown", 0))


def in_layout(name):
    """At 0.6 of the size, on a busy backdrop and beside a panel."""
    layout = still("nohud_fire", 720).copy()
    layout[40:700, 1000:1260] = 40
    layout[110:542, 150:918] = still(name, 432)
    return layout


def test_the_game_is_found_inside_a_streams_layout():
    path = write_footage("v.mp4", [(in_layout(name), s) for name, s in SHOTS], 720, fps=6)
    assert_attempts(path, (0.5, 2.5, "died", 2))


def test_stills_in_a_window_or_in_odd_colours():
    cv2.imwrite("other.png", in_layout("ds3_boss"))
    window, odd, other = read_hud(
        [
            real(AWKWARD) / "windowed_desktop.jpg",
            real(AWKWARD) / "extreme_contrast.jpg",
            "other.png",
        ]
    )
    assert window["boss_hp_frac"] == approx(0.511, abs=0.004)
    assert window["hero_hp_frac"] == approx(0.85, abs=0.02)
    assert {odd[f"hero_{bar}_frac"] for bar in ("hp", "fp", "stamina")} <= {1, None}
    assert (other["boss_hp_frac"], other["hero_hp_frac"]) == (None, None)
