"""Live tests whose outcome does not depend on how busy the machine is."""

import random
import threading
from types import SimpleNamespace

import pytest

from ranni_ingest.siphon.link import Link

CLIENTS = ["ranni_ingest.clock", "ranni_rl.live.calibration"]
CLIENTS += [f"ranni_ingest.siphon.{name}" for name in ("boss", "doctor", "game", "resets")]
# The `ingest` command for another process, made as patient as the fixture below makes this one.
PATIENT_INGEST = """
from ranni_ingest import cli
from ranni_ingest.siphon import game, link
send, game.SILENCE_S = link.Link.send, 60
link.Link.send = lambda self, method, request, _: send(self, method, request, 60)
cli.app()
"""
GLANCE_S = 1.234567e-6  # that a client takes to read the clock, so that nothing takes no time


class VirtualTime:
    """One clock for a client and the stand-in. It passes only when the client sleeps or waits.

    The stand-in's filming threads run in their turn. Its frame stream needs real time.
    """

    def __init__(self):
        self.now_s, self._hooks = 0.0, []
        self._turn, self._wakes_s = threading.Condition(), {}  # None while that thread runs

    def when(self, holds, act):
        """Act once, at the first sleep at which it holds."""
        self._hooks.append((holds, act))

    def glance(self):
        self.now_s += GLANCE_S
        return self.now_s

    def sleep(self, seconds):
        ends_s = self.now_s + seconds
        with self._turn:
            while self._turn.wait_for(lambda: None not in self._wakes_s.values()):
                thread = min(self._wakes_s, key=self._wakes_s.get, default=None)
                if thread is None or self._wakes_s[thread] > ends_s:
                    break
                self.now_s, self._wakes_s[thread] = max(self.now_s, self._wakes_s[thread]), None
                self._turn.notify_all()
        self.now_s = ends_s
        for hook in [hook for hook in self._hooks if hook[0]()]:
            self._hooks.remove(hook)
            hook[1]()

    def thread(self, target, args, daemon):
        def work():
            try:
                target(*args)
            finally:
                with self._turn:
                    del self._wakes_s[thread]
                    self._turn.notify_all()

        thread = threading.Thread(target=work, daemon=daemon)
        self._wakes_s[thread] = None
        return thread

    def event(self):
        real = threading.Event()

        def wait(seconds):
            with self._turn:
                self._wakes_s[thread := threading.current_thread()] = self.now_s + seconds
                self._turn.notify_all()
                self._turn.wait_for(lambda: real.is_set() or self._wakes_s[thread] is None)

        def set():
            with self._turn:
                real.set()
                self._turn.notify_all()

        return SimpleNamespace(wait=wait, set=set, is_set=real.is_set)


@pytest.fixture
def patient(monkeypatch):
    """No call and no episode is given up for being slow."""
    send = Link.send
    monkeypatch.setattr(
        Link, "send", lambda link, method, request, _: send(link, method, request, 60)
    )
    monkeypatch.setattr("ranni_ingest.siphon.game.SILENCE_S", 60)
    monkeypatch.setattr("ranni_ingest.siphon.footage.STALE_FRAME_S", 60)


@pytest.fixture
def virtual_time(monkeypatch, patient):
    clock = VirtualTime()
    for module in CLIENTS:
        monkeypatch.setattr(f"{module}.perf_counter", clock.glance)
        monkeypatch.setattr(f"{module}.sleep", clock.sleep)
    for name, replacement in {
        "ranni_ingest.siphon.sampler.perf_counter": clock.glance,
        "ranni_rl.live.calibration.random": random.Random(0),
        "ranni_rl.stand_in.world.perf_counter": lambda: clock.now_s,
        "ranni_rl.stand_in.service.sleep": clock.sleep,
        "ranni_rl.stand_in.capture.monotonic_ns": lambda: round(1e9 * clock.now_s),
        "ranni_rl.stand_in.capture.threading": SimpleNamespace(
            Thread=clock.thread, Event=clock.event
        ),
    }.items():
        monkeypatch.setattr(name, replacement)
    return clock
