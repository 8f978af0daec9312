"""Live tests whose outcome does not depend on how busy the machine is."""

import pytest

from ranni_ingest.siphon.link import Link

# The `ingest` command for another process, made as patient as the fixture below makes this one.
PATIENT_INGEST = """
from ranni_ingest import cli
from ranni_ingest.siphon import game, link
send, game.SILENCE_S = link.Link.send, 60
link.Link.send = lambda self, method, request, _: send(self, method, request, 60)
cli.app()
"""


def when(game, holds, act):
    """On a stand-in's virtual clock, act once, as soon as it holds."""

    def check():
        if holds():
            stop()
            act()

    stop = game.clock.repeat(0.1 / game.machine.speed, check)


@pytest.fixture
def patient(monkeypatch):
    """No call and no episode is given up for being slow."""
    send = Link.send
    monkeypatch.setattr(
        Link, "send", lambda link, method, request, _: send(link, method, request, 60)
    )
    monkeypatch.setattr("ranni_ingest.siphon.game.SILENCE_S", 60)
    monkeypatch.setattr("ranni_ingest.siphon.footage.STALE_FRAME_S", 60)
