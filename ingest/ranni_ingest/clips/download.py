"""Listing and downloading videos with yt-dlp. With no sound to merge, ffmpeg is not needed."""

import io
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path
from yt_dlp import YoutubeDL
from yt_dlp.utils import YoutubeDLError

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note
from ranni_ingest.clips.refusals import FIRST_RETRY_S, advice
from ranni_ingest.clips.request import Login, Result, Video

SEARCH_LIMIT = 10
MAX_VIDEOS = 5000  # from one playlist
MAX_NESTING = 3  # a channel, its tabs, their playlists
_OPTIONS = {
    "format": "bv*[height<=?1080]/b",
    # H.264 has the most frames that need no decoding.
    "format_sort": ["res:1080", "hdr:sdr", "vcodec:h264", "proto"],
    "extract_flat": "in_playlist",
    "noplaylist": True,  # A link to a video within a playlist means the video.
    "fixup": "never",
    "retries": 3,
    "fragment_retries": 3,
    "retry_sleep_functions": dict.fromkeys(
        ("http", "fragment", "extractor"), lambda n: FIRST_RETRY_S * 2**n
    ),
    "skip_unavailable_fragments": False,
    "socket_timeout": 30,
    "js_runtimes": {"deno": {}, "node": {}, "bun": {}, "quickjs": {}},
    "color": "never",
    "noprogress": True,
}


class _Warnings:
    """yt-dlp's logger. Its errors are also raised, and are reported from there."""

    def debug(self, message: str) -> None: ...
    def error(self, message: str) -> None: ...
    def warning(self, message: str) -> None:
        if "generic information extractor" not in message:
            note(message)


def search_address(words: str, limit: int | None) -> str:
    return f"ytsearch{limit or SEARCH_LIMIT}:{words}"


def public_name(url: str) -> str:
    """A URL as it is stored and shared: with no user name or password, and no notes of yt-dlp's."""
    return re.sub(r"(?<=://)[^/?#]*@|#__youtubedl_smuggle.*", "", url)


def list_videos(url: str, limit: int | None, login: Login) -> list[Video | Result]:
    """The videos behind a link or a search, and a failed result for each that cannot be had."""
    found: list[Video | Result] = []
    limit = limit or MAX_VIDEOS
    try:
        with _client(login, playlist_items=f"1:{limit}") as client:
            for item in _expand(client, login, {"_type": "url", "url": url}, public_name(url), 0):
                found.append(item)
                if len(found) == limit:
                    break
    except RanniError as error:
        found.append(Result(public_name(url), "failed", 0, str(error), False))
    if len(found) == MAX_VIDEOS:
        note(f"Only the first {MAX_VIDEOS:,} videos of {public_name(url)} are read.")
    return found or [Result(public_name(url), "failed", 0, "It lists no videos.", False)]


@contextmanager
def downloaded(
    video: Video, login: Login, report: Callable[[float], None]
) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the file and its credits. It is removed once read; an unfinished one is resumed."""

    def on_progress(state: dict[str, Any]) -> None:
        total = state.get("total_bytes") or state.get("total_bytes_estimate")
        report(min(state.get("downloaded_bytes", 0) / total, 1) if total else 0)

    folder = user_cache_path("ranni") / "downloads" / video.file_stem
    folder.mkdir(parents=True, exist_ok=True)
    options = {
        "paths": {"home": str(folder)},
        "outtmpl": "video-%(format_id).40s.%(ext)s",  # so that a resume never joins two formats
        "progress_hooks": [on_progress],
        "match_filter": lambda info, incomplete: "live" if info.get("is_live") else None,
    }
    with FileLock(folder.with_suffix(".lock")):
        with _client(login, **options) as client:
            info = _fetch(client, video.entry or {}, video.name, login, lambda: report(0))
        path = (info.get("requested_downloads") or [{}])[0].get("filepath")
        if path is None:
            raise RanniError("Nothing was downloaded. If it is live, wait until it has ended.")
        channel = info.get("channel") or info.get("uploader")
        credits = {"title": info.get("title"), "channel": channel, "licence": info.get("license")}
        try:
            yield Path(path), credits
        except RanniError:
            shutil.rmtree(folder)
            raise
        shutil.rmtree(folder)


@contextmanager
def _client(login: Login, **options: Any) -> Iterator[Any]:
    options |= {
        "logger": _Warnings(),
        "cookiefile": login.cookies and io.StringIO(login.cookies),
        "cookiesfrombrowser": login.browser and tuple(login.browser.split(":", 1)),
    }
    with _explained(), YoutubeDL(_OPTIONS | options) as client:  # pyright: ignore[reportArgumentType]
        yield client


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except YoutubeDLError as error:
        cause = re.sub(r"^ERROR: *| \(caused by .*|; please report .*", "", str(error), flags=re.S)
        # Its advice names options that are not ours.
        cause = re.split(r" It is recommended| Use --cookies|\n", cause)[0]
        cause = public_name(cause).strip().rstrip(".")
        raise RanniError(f"It cannot be downloaded: {cause}. {advice(str(error))}") from error


def _expand(
    client: Any, login: Login, entry: dict[str, Any], name: str, depth: int
) -> Iterator[Video | Result]:
    if _is_link(entry) and not _is_one_video(client, entry.get("ie_key"), entry["url"]):
        try:
            with _explained():
                entry = _fetch(client, entry, entry["url"], login)
        except RanniError as error:
            yield Result(name, "failed", 0, str(error), depth > 0)
            return
        if _is_one_video(client, entry.get("extractor_key"), page := entry.get("webpage_url", "")):
            # Its own address. It is asked for again later, as addresses of formats expire.
            entry, name = {"_type": "url", "url": page}, public_name(page)
    if "entries" not in entry:
        yield Video(name, name, entry=client.sanitize_info(entry), listed=depth > 0)
    elif depth < MAX_NESTING:
        for place, inner in enumerate(entry["entries"], 1):
            direct = _is_link(inner) or len(inner.get("formats") or ()) <= 1
            address = public_name(inner["url"]) if direct and "url" in inner else f"{name}#{place}"
            yield from _expand(client, login, inner, address, depth + 1)


def _fetch(
    client: Any,
    entry: dict[str, Any],
    url: str,
    login: Login,
    waiting: Callable[[], None] | None = None,
) -> Any:
    """Describe an entry or, given what to call while it waits its turn, download it."""
    # yt-dlp's own pause, between the several requests that make up one video's page
    client.params["sleep_interval_requests"] = login.pacer.request_pause_s(url)
    return login.pacer.call(
        url, lambda: client.process_ie_result(dict(entry), download=waiting is not None), waiting
    )


def _is_link(entry: dict[str, Any]) -> bool:
    return entry.get("_type") in ("url", "url_transparent")


def _is_one_video(client: Any, extractor: str | None, url: str | None) -> bool:
    return bool(extractor and url and client.get_info_extractor(extractor).is_single_video(url))
