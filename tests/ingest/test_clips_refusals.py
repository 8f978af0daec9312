"""A site's refusals, with the real yt-dlp against a loopback server."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from yt_dlp import YoutubeDL
from yt_dlp.extractor.common import InfoExtractor

from ranni_ingest import ingest_youtube
from ranni_ingest.clips import refusals

UPDATE = 'pip install -U "yt-dlp[default]"'


@pytest.fixture
def site(monkeypatch):
    """`/watch/STATUS` is a page whose video gets that status, after those in `first`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.times_s.append(time.time())
            self.send_error(server.first.pop(0) if server.first else int(self.path[1:4]))

        def log_message(self, *_):
            pass

    class WatchIE(InfoExtractor):
        _VALID_URL, _RETURN_TYPE = r".*/watch/(?P<id>\w+)", "video"

        def _real_extract(self, url):
            id = self._match_id(url)
            if id == "changed":
                self._search_regex("player=(.+)", "a new page", "player response")
            if id == "limited":  # YouTube's words, as yt-dlp passes them on
                self.raise_no_formats("This content isn't available, try again later.", True)
            return {"id": id, "title": id, "url": f"{server.url}/{id}.mp4"}

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.first, server.times_s = f"http://127.0.0.1:{server.server_port}", [], []
    monkeypatch.setattr(
        YoutubeDL, "add_default_info_extractors", lambda x: x.add_info_extractor(WatchIE())
    )
    monkeypatch.setattr(refusals, "BACK_OFF_S", (0.15, 0.3))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def messages(site, *ids):
    return [
        x.message
        for x in ingest_youtube([f"{site.url}/watch/{id}" for id in ids], "v", jobs=1).videos
    ]


@pytest.mark.parametrize(
    ("id", "cure"),
    [("403", UPDATE), ("changed", UPDATE), ("limited", "Wait an hour"), ("404", "Check the link")],
)
def test_each_failure_has_its_own_cure(site, id, cure):
    (message,) = messages(site, id)
    assert cure in message and ("Check the link" in message) == (id == "404")


def test_a_lasting_rate_limit_is_retried_ever_later_and_then_left_alone(site):
    assert ["Wait an hour" in x for x in messages(site, "429a", "429b", "429c")] == [True] * 3
    first, second, third = site.times_s
    assert second - first >= 0.15 and third - second >= 0.3


def test_a_passing_rate_limit_is_waited_out(site):
    site.first = [429]
    assert "404" in messages(site, "404")[0]


def test_visits_to_youtube_are_spaced_out(monkeypatch):
    monkeypatch.setattr(refusals, "YOUTUBE_PAUSE_S", 0.3)
    pacer, started_s = refusals.Pacer(), time.time()
    pacer.call("ytsearch1:margit", time.time)
    assert pacer.call("https://youtu.be/a", time.time) - started_s >= 0.3
