"""Frames at 4K: decoded reduced, and never by the thread that steps."""

import threading
from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from udp_support import until

from ranni_ingest.clock import REAL_CLOCK
from ranni_ingest.siphon.footage import FrameStream, decode_frame
from ranni_rl import EldenRingEnv, Faults, StandIn, play

UHD = (3840, 2160)


def streamed(pixels_bgr):
    height, width, _ = pixels_bgr.shape
    return SimpleNamespace(
        data=cv2.imencode(".jpg", pixels_bgr)[1].tobytes(), width=width, height=height
    )


@pytest.fixture
def decodes(monkeypatch):
    """The thread and the decoded width of each JPEG."""
    seen, imdecode = [], cv2.imdecode

    def watched(*arguments):
        pixels = imdecode(*arguments)
        seen.append((threading.current_thread(), None if pixels is None else pixels.shape[1]))
        return pixels

    monkeypatch.setattr(cv2, "imdecode", watched)
    return seen


@pytest.mark.parametrize(("size", "decoded_width"), [((96, 56), 480), ((256, 144), 960)])
def test_a_reduced_decode_gives_the_picture_that_a_full_one_does(decodes, size, decoded_width):
    blobs = np.random.default_rng(0).integers(0, 256, (54, 96, 3), np.uint8)
    screen = cv2.resize(blobs, UHD)
    expected = cv2.resize(screen, size, interpolation=cv2.INTER_AREA)[..., ::-1]
    assert np.abs(decode_frame(streamed(screen), *size) - expected.astype(int)).mean() < 1.5
    assert [width for _, width in decodes] == [decoded_width]


def in_gymnasium(game, _):
    with closing(EldenRingEnv(game.host, frame_size=(96, 56))) as env:
        env.reset()
        assert [env.step(0)[0]["frame"].shape for _ in range(3)] == [(56, 96, 3)] * 3


def in_rl_play(game, run):
    assert play(run, game.setup(), dataset="d", steps=3, correct_timing=False).played.steps >= 3


@pytest.mark.parametrize("take_steps", [in_gymnasium, in_rl_play])
@pytest.mark.slow
def test_no_step_decodes_a_frame(take_steps, decodes, patient, untrained_run, monkeypatch):
    run = untrained_run().with_policy(lambda _: {"dodge": 0.0})
    monkeypatch.setattr(type(run), "frame_size", (96, 56))
    with StandIn(frame_size=UHD, faults=Faults(hidden_speed=0)) as game:
        take_steps(game, run)
    threads, widths = map(set, zip(*decodes, strict=True))
    assert threading.current_thread() not in threads
    assert widths == {480}


def test_a_stuck_decoder_delays_no_step_and_then_skips_to_the_newest_frame(patient, monkeypatch):
    receivers, begun, unstuck = [], [], threading.Event()

    def stuck_after_the_first(frame, *size):
        begun.append(frame)
        assert len(begun) == 1 or unstuck.wait(60)
        return decode_frame(frame, *size)

    def subscribe(_method, _request, receive):
        receivers.append(receive)
        return lambda: None

    def send(grey):
        receivers[0](streamed(np.full((16, 16, 3), grey, np.uint8)))

    monkeypatch.setattr("ranni_ingest.siphon.footage.decode_frame", stuck_after_the_first)
    link = SimpleNamespace(clock=REAL_CLOCK, transport=SimpleNamespace(subscribe=subscribe))
    with closing(FrameStream(link, 8, 8)) as stream:
        send(10)
        assert (stream.latest()[0] == 10).all()
        receivers[0](SimpleNamespace(data=b"no picture", width=16, height=16))
        until(lambda: len(begun) == 2)
        send(30)
        send(40)
        assert (stream.latest()[0] == 10).all()
        unstuck.set()
        until(lambda: (stream.latest()[0] == 40).all())
    assert len(begun) == 3
