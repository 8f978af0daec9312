"""From videos assembled out of the real stills to episodes, by file, by loopback and on Dask."""

import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import numpy as np
import pytest
from footage import still, with_bars, write_footage
from pytest import approx
from support import invoke, refused, run

import ranni_datasets as api
from ranni_ingest import ingest_videos, ingest_youtube
from ranni_ingest.clips.download import public_name, search_address

STORY = [
    ("menu_title", 0.5),
    ("margit_a_0210", 1.5),  # 0.5
    ("nohud_margit_cutscene", 1.5),
    ("margit_a_0631", 1),
    ("margit_a_0841", 1),
    ("died_margit", 1),  # 5.5
    ("loading_red", 0.5),
    ("explore_red", 0.5),
    ("margit_a_0841", 2),  # 7.5
    ("margit_a_0420", 1),  # 9.5, by an editor's cut
    ("margit_a_1052", 1),
    ("felled_enemy", 1),  # 11.5
]
ATTEMPTS = [(0.5, 5.5, "died"), (7.5, 9.5, "unknown"), (9.5, 11.5, "won")]
DEATH = [("explore_6", 0.5), ("sentinel_1", 1), ("sentinel_2", 0.5), ("died_de_autohide", 0.5)]
WIN = [("radagon_overlay", 1), ("felled_enemy", 0.5)]


@pytest.fixture(scope="module")
def videos(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    write_footage(folder / "story.mp4", STORY, fps=24, movflags="faststart")
    write_footage(folder / "death.mp4", DEATH, height=540)
    write_footage(folder / "win.mp4", WIN, height=540)
    write_footage(folder / "ds3.mp4", [("ds3_boss", 1.5), ("ds3_explore", 0.5)])
    return folder


@pytest.fixture(autouse=True)
def ocr(monkeypatch):
    """Off, as without the extra, until a test calls this."""
    monkeypatch.setattr("ranni_ingest.clips.pipeline.ocr_is_installed", lambda: False)
    return lambda: monkeypatch.setattr("ranni_ingest.clips.pipeline.ocr_is_installed", lambda: True)


def episodes(dataset="v"):
    return (
        api.open_dataset(dataset).polars("episodes").sort("source_name", "source_start_s").collect()
    )


def assert_attempts(expected):
    found = episodes().select("source_start_s", "steps", "step_hz", "outcome").rows()
    assert [(start, start + n / hz, outcome) for start, n, hz, outcome in found] == [
        (approx(start, abs=0.2), approx(end, abs=0.2), outcome) for start, end, outcome in expected
    ]


def test_attempts_their_columns_and_their_clips(videos):
    assert run(f"ingest video {videos}/story.mp4 --dataset v --json")["episodes"] == 3
    assert_attempts(ATTEMPTS)
    revision, first = api.open_dataset("v"), episodes().row(0, named=True)
    assert (first["boss"], first["assumed"]) == ("unknown", ["boss", "hero_max_hp"])
    assert (first["hits"], first["hits_dealt"], first["heals"]) == (3, 2, 0)
    steps = revision.polars().filter(episode_id=first["episode_id"]).collect()
    # Game memory gave these stills 2,100 HP, and all of it was lost.
    assert steps["damage_taken"].sum() == approx(2100, rel=0.02)
    assert steps["terminated"].arg_true().to_list() == [len(steps) - 1]
    assert first["flagged_steps"] == steps["boss_hp_frac"].null_count() == approx(13.5, abs=1)
    assert (steps["time_s"] * 24).to_numpy() == approx((steps["time_s"] * 24).round().to_numpy())
    assert api.check("v").damage == []

    for id, shots in zip(
        episodes()["episode_id"], ["0210 0841", "0841 0841", "0420 1052"], strict=True
    ):
        with av.open(revision.video(id)) as clip:
            frames = list(clip.decode(video=0))
        times_s = revision.polars().filter(episode_id=id).collect()["video_time_s"]
        assert [frame.time for frame in frames] == approx(times_s.to_list(), abs=1e-6)
        assert sum(frame.key_frame for frame in frames) >= len(frames) // 9
        for frame, name in zip((frames[0], frames[-1]), shots.split(), strict=True):
            error = frame.to_ndarray(format="bgr24") - still(f"margit_a_{name}", 270).astype(int)
            assert np.abs(error).mean() < 6


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("v.webm", {"codec": "libvpx-vp9", "fps": 25}),
        ("v.mkv", {"codec": "libsvtav1", "fps": 6}),
        ("v.ts", {"border": 30, "fps": 30}),
        ("v.mp4", {"fps": None}),
    ],
)
def test_codecs_borders_and_frame_rates_give_the_same_attempt(shared, name, how):
    ingest_videos(write_footage(name, [*DEATH, ("loading_1", 0.5)], **how), "v")
    assert_attempts([(0.5, 2, "died")])
    assert episodes()["step_hz"].to_list() == [9]


def test_a_moving_fight_with_a_trail_a_flask_and_flicker(shared):
    scene, shots = still("nohud_red_2"), []
    for index in range(24):
        boss, hp = (
            0.9 - 0.2 * (index >= 6),
            min(1 - 0.6 * (index >= 3) + 0.1 * max(index - 14, 0), 1),
        )
        moved = np.roll(scene, 40 * index, axis=1)
        shots.append(
            (moved if index == 10 else with_bars(moved, boss, hp, 0.1 * (index < 9)), 1 / 6)
        )
    ingest_videos(write_footage("v.mp4", shots, 540, fps=6), "v", step_hz=12)
    assert episodes().select("steps", "hits", "hits_dealt", "heals").rows() == [(48, 1, 1, 1)]


def test_ranges_and_repeats_never_store_an_attempt_twice(videos):
    shutil.copy(videos / "story.mp4", "a.mp4")
    run("ingest video a.mp4 --dataset v --start 7 --end 0:10.6")
    assert_attempts([(7.5, 9.5, "unknown"), (9.5, 10.6, "unknown")])
    whole = run("ingest video a.mp4 --dataset v --json")
    assert_attempts(ATTEMPTS)
    Path("a.mp4").rename("b.mp4")
    for options in ("", "--start 4 --end 7"):
        again = run(f"ingest video b.mp4 --dataset v --json {options}")
        assert (again["revision"], again["videos"][0]["status"]) == (whole["revision"], "skipped")


def test_the_name_is_read_and_only_that_boss_is_kept(videos, ocr):
    pytest.importorskip("rapidocr")
    ocr()
    shutil.copytree(videos, "all", ignore=shutil.ignore_patterns("story*"))
    result = run("ingest video all --dataset v --boss 'Tree Sentinel' --json")
    assert episodes().select("boss", "source_name").rows() == [("tree_sentinel", "death.mp4")]
    assert "1 at radagon" in {x["source_name"]: x["message"] for x in result["videos"]}["win.mp4"]


def test_without_ocr_a_boss_can_be_stated_but_not_chosen(videos, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    assert ".[ocr]" in refused(f"ingest video {videos}/win.mp4 --dataset v --boss radagon")
    run(f"ingest video {videos}/win.mp4 --dataset v --assume-boss 'Elden Beast'")
    run(f"ingest video {videos}/win.mp4 --dataset v --licence CC0")
    run(f"ingest video {videos}/win.mp4 --dataset v --again")
    assert episodes().select("boss", "licence").rows() == [("radagon", "CC0")]


def test_bad_videos_are_explained_and_change_nothing(videos, workspace):
    whole = (videos / "win.mp4").read_bytes()  # Its index is at the end.
    Path("cut.mp4").write_bytes(whole[: len(whole) * 2 // 3])
    Path("text.mp4").write_text("not a video")
    write_footage("walk.mp4", [("explore_red", 1), ("died_de_autohide", 0.5)])
    for name, cause in {
        "cut.mp4": "cut short",
        "text.mp4": "not a video",
        "walk.mp4": "no boss's bar",
        f"{videos}/ds3.mp4": "another game",
        "absent.mp4": "does not exist",
        "walk.mp4 --start 1 --end 1": "after --start",
        "walk.mp4 --step-hz 0": "step_hz",
        "walk.mp4 --start 1m": "not a time",
    }.items():
        assert cause in refused(f"ingest video {name} --dataset v")
    assert not (workspace / ".ranni").exists()
    assert "1 of 2" in refused(f"ingest video cut.mp4 {videos}/win.mp4 --dataset v")
    assert len(episodes()) == 1


def test_an_interrupt_keeps_the_videos_that_were_finished(videos, monkeypatch):
    def interrupt(result):
        raise KeyboardInterrupt

    monkeypatch.setattr("ranni_ingest.clips.pipeline._announced", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ingest_videos([videos / "win.mp4", videos / "story.mp4"], "v", jobs=1)
    assert episodes()["source_name"].to_list() == ["win.mp4"]


@pytest.fixture
def site(videos):
    """Serves the videos, a feed and a page. It drops connections after `cut` bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers["Range"], self.headers["Cookie"]))
            file, kind = videos / self.path[1:], "video/mp4"
            if self.path in pages:
                body, kind = pages[self.path].encode(), "text/html"
            elif file.is_file():
                body = file.read_bytes()
            else:
                return self.send_error(404)
            start = int((self.headers["Range"] or "bytes=0-")[6:].partition("-")[0])
            self.send_response(206 if start else 200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", len(body) - start)
            if start:
                self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
            self.end_headers()
            return self.wfile.write(body[start : server.cut])

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.requests, server.cut = f"http://127.0.0.1:{server.server_port}", [], None
    server.handle_error = lambda *_: None  # yt-dlp hangs up once it has seen that this is a video.
    items = "".join(
        f"<item><title>Fight {name}</title><link>{server.url}/{name}.mp4</link></item>"
        for name in ("win", "gone", "ds3", "death")
    )
    pages = {
        "/feed": f'<?xml version="1.0"?><rss><channel><title>F</title>{items}</channel></rss>',
        "/page": '<html><video src="win.mp4"></video><video src="death.mp4"></video>',
    }
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_playlist_goes_on_past_failures_and_is_not_fetched_twice(site):
    assert run(f"ingest youtube {site.url}/feed --dataset v --limit 1 --json")["episodes"] == 1
    result = run(f"ingest youtube {site.url}/feed --dataset v --json")
    statuses = {Path(x["source_name"]).stem: x["status"] for x in result["videos"]}
    assert statuses == {"win": "skipped", "gone": "failed", "ds3": "failed", "death": "added"}
    assert episodes().select("source", "source_name", "title", "outcome").rows() == [
        ("youtube", f"{site.url}/death.mp4", "Fight death", "died"),
        ("youtube", f"{site.url}/win.mp4", "Fight win", "won"),
    ]
    site.requests.clear()
    assert (
        run(f"ingest youtube {site.url}/win.mp4 --dataset v --json")["revision"]
        == result["revision"]
    )
    assert site.requests == []
    assert run(f"ingest youtube {site.url}/page --dataset two --json")["episodes"] == 2


def test_a_download_resumes_with_cookies_and_credits(site, monkeypatch):
    from yt_dlp.extractor.generic import GenericIE

    extract, credits = GenericIE._real_extract, {"channel": "Melina", "license": "CC0"}
    monkeypatch.setattr(GenericIE, "_real_extract", lambda *given: extract(*given) | credits)
    cookies = "127.0.0.1\tFALSE\t/\tFALSE\t0\tkey\tsecret\r\n"
    Path("cookies.txt").write_bytes(cookies.encode())
    site.cut, url = 20_000, f"{site.url}/win.mp4"
    assert ingest_youtube(url, "v", cookies="cookies.txt").revision is None
    site.cut, site.requests = None, []
    ingest_youtube(url, "v", cookies="cookies.txt")
    _, wanted, cookie = site.requests[-1]
    assert (int(wanted[6:-1]), cookie) == (approx(20_000, abs=1024), "key=secret")
    assert episodes().select("channel", "licence").rows() == [("Melina", "CC0")]
    assert Path("cookies.txt").read_bytes() == cookies.encode()


def test_a_site_like_youtube_with_nested_lists_formats_and_live_streams(site, monkeypatch):
    from yt_dlp import YoutubeDL
    from yt_dlp.extractor.common import InfoExtractor

    class WatchIE(InfoExtractor):
        _VALID_URL, _RETURN_TYPE = r".*/watch/(?P<id>\w+)", "video"

        def _real_extract(self, url):
            id = self._match_id(url)
            silent = {"acodec": "none", "vcodec": "avc1"}
            formats = [
                {"url": f"{site.url}/{id}.mp4", "height": 1080, **silent},
                {"url": f"{site.url}/too-large.mp4", "height": 2160, **silent},
                {"url": f"{site.url}/sound.m4a", "vcodec": "none"},
            ]
            page = {"webpage_url": f"{site.url}/watch/{id}", "is_live": id == "ds3"}
            return {"id": id, "title": id, "formats": formats} | page

    class ListIE(InfoExtractor):
        _VALID_URL = r".*/list/(?P<id>\w+)"

        def _real_extract(self, url):
            links = [(f"{site.url}/watch/{id}", WatchIE) for id in ("win", "ds3", "death")]
            links = [(f"{site.url}/list/tab", ListIE)] if "channel" in url else links
            return self.playlist_result([self.url_result(*link) for link in links])

    def only_ours(client):
        for extractor in (WatchIE(), ListIE()):
            client.add_info_extractor(extractor)

    monkeypatch.setattr(YoutubeDL, "add_default_info_extractors", only_ours)
    ingest_youtube(f"{site.url}/watch/win?t=5", "v")
    results = ingest_youtube(f"{site.url}/list/channel", "v").videos
    statuses = {x.source_name.removeprefix(f"{site.url}/watch/"): x.status for x in results}
    assert statuses == {"win": "skipped", "ds3": "failed", "death": "added"}
    assert [path for path, *_ in site.requests] == ["/win.mp4", "/death.mp4"]


def test_dead_links_and_mistakes_are_explained(site, workspace):
    assert "404" in refused(f"ingest youtube {site.url}/gone.mp4 --dataset v")
    assert "--search" in refused("ingest youtube margit --dataset v")
    Path("cookies.txt").write_text("key=secret")
    output = invoke(f"ingest youtube {site.url}/win.mp4 --dataset v --cookies cookies.txt")().output
    assert "Netscape" in output and "secret" not in output
    assert not (workspace / ".ranni").exists()
    assert search_address("margit no hit", None) == "ytsearch10:margit no hit"
    assert public_name("http://me:secret@127.0.0.1/a@b") == "http://127.0.0.1/a@b"


def test_a_dask_cluster_gives_the_same_episodes_and_clips(videos):
    distributed = pytest.importorskip("distributed")
    files = [videos / name for name in ("win.mp4", "ds3.mp4", "death.mp4")]
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        there = ingest_videos(files, "v", dask=cluster.scheduler_address)
    assert sorted(video.status for video in there.videos) == ["added", "added", "failed"]
    ingest_videos(files, "here")
    assert episodes("v").equals(episodes("here"))
