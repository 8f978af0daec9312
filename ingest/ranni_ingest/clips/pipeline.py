"""Videos into a dataset. Each is a revision of its own, so a failure or Ctrl-C loses no other."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypedDict, Unpack

from ranni_datasets.errors import RanniError, import_extra
from ranni_datasets.revision import Revision
from ranni_datasets.storage.store import Store, Workspace
from ranni_datasets.ui.console import note, tracked
from ranni_datasets.util.files import read_text, sha256_of
from ranni_datasets.writer import writable_name
from ranni_ingest.clips.ingested import IngestedVideos
from ranni_ingest.clips.names import boss_key, ocr_is_installed
from ranni_ingest.clips.request import Login, NoFightError, Result, Settings, Video
from ranni_ingest.clips.workers import read_here, read_on_cluster

VIDEO_SUFFIXES = (
    ".mp4",
    ".m4v",
    ".mov",
    ".mkv",
    ".webm",
    ".avi",
    ".flv",
    ".ts",
    ".mts",
    ".m2ts",
)  # in a folder
MAX_COOKIE_BYTES = 2**24


class Options(TypedDict, total=False):
    step_hz: float  # 9, whatever the frame rate
    start_s: float
    end_s: float | None
    boss: str | None  # keep only this one
    assume_boss: str | None  # where the name cannot be read
    licence: str | None
    again: bool  # read videos that are already there, and replace their episodes
    jobs: int | None
    dask: str | None  # a scheduler's address
    workspace: Workspace


class Ingested(NamedTuple):
    revision: Revision | None  # None if there is still no such dataset
    videos: list[Result]


def ingest_videos(
    paths: Path | str | Sequence[Path | str], dataset: str, **options: Unpack[Options]
) -> Ingested:
    """Add each fight attempt in video files, or folders of them, as an episode with its clip."""
    named = [Path(path) for path in ([paths] if isinstance(paths, Path | str) else paths)]
    return _ingest(lambda _: _local_videos(named), dataset, Login(), options)


def ingest_youtube(
    urls: str | Sequence[str],
    dataset: str,
    *,
    search: str | None = None,
    limit: int | None = None,
    cookies: Path | str | None = None,
    cookies_from_browser: str | None = None,
    **options: Unpack[Options],
) -> Ingested:
    """Download and ingest videos, playlists and a search, up to `limit` videos from each."""
    from ranni_ingest.clips.download import list_videos, public_name, search_address

    urls = [url.strip() for url in ([urls] if isinstance(urls, str) else urls)]
    urls += [search_address(search, limit)] if search else []
    if not urls or (limit is not None and limit < 1):
        raise RanniError("Give a link or --search, and a --limit of at least 1.")
    for url in urls:
        if not re.match(r"https?://.|ytsearch\w*:.", url):
            raise RanniError(
                f"{url!r} is not a link: those start with https://. Use --search for words, "
                "and `ingest video` for files."
            )
    login = Login(None if cookies is None else _read_cookies(Path(cookies)), cookies_from_browser)

    def find(ingested: IngestedVideos) -> Iterator[Video | Result]:
        for url in tracked(urls, "Listing"):
            earlier_result = ingested.earlier_result(Video(public_name(url), public_name(url)))
            yield from [earlier_result] if earlier_result else list_videos(url, limit, login)

    return _ingest(find, dataset, login, options)


def _ingest(
    find: Callable[[IngestedVideos], Iterable[Video | Result]],
    dataset: str,
    login: Login,
    options: Options,
) -> Ingested:
    store, name = Store(options.get("workspace")), writable_name(dataset)
    settings = _settings(options)
    ingested = IngestedVideos(store, name, settings, options.get("again", False))
    results, videos = [], {}
    for found in find(ingested):
        if result := found if isinstance(found, Result) else ingested.earlier_result(found):
            results.append(_announced(result))
        elif isinstance(found, Video):
            videos.setdefault(found.identity, found)
    if videos:
        results += _read_all(list(videos.values()), settings, login, ingested, options)
    latest = store.refs(name).latest
    return Ingested(Revision.at(store, name, latest) if latest else None, results)


def _read_all(
    videos: list[Video],
    settings: Settings,
    login: Login,
    ingested: IngestedVideos,
    options: Options,
) -> Iterator[Result]:
    if not (settings.read_names or settings.assume_boss):
        note('Bosses will be stored as unknown. To read their names: pip install ".[ocr]"')
    scheduler = options.get("dask")
    with closing(
        read_on_cluster(videos, settings, login, scheduler)
        if scheduler
        else read_here(videos, settings, login, options.get("jobs"))
    ) as finished:
        for video, future in finished:
            try:
                episodes, remarks = future.result()
            except Exception as error:  # Whatever is wrong with one video, the rest go on.
                cause = str(error) if isinstance(error, RanniError | OSError) else repr(error)
                if isinstance(error, NoFightError):
                    ingested.no_fight(video, cause)
                yield _announced(Result(video.name, "failed", 0, cause, video.listed))
            else:
                result = ingested.add(video, episodes)
                yield _announced(result._replace(message=" ".join([result.message, *remarks])))


def _settings(options: Options) -> Settings:
    asked = {k: v for k, v in options.items() if k not in ("again", "jobs", "dask", "workspace")}
    for option in ("boss", "assume_boss"):
        if (typed := options.get(option)) is not None:
            asked[option] = boss_key(typed)
            if asked[option] is None:
                raise RanniError(f"{typed!r} is not a known boss's name. Give it in English.")
    if asked.get("boss") and not ocr_is_installed():
        import_extra("rapidocr", "ocr")
        import_extra("onnxruntime", "ocr")
    return Settings.parse(asked | {"read_names": ocr_is_installed()}, "The options")


def _local_videos(paths: list[Path]) -> Iterator[Video | Result]:
    files: dict[Path, bool] = {}
    for path in paths:
        if not path.exists():
            raise RanniError(f"{path} does not exist. For a link, use `ingest youtube`.")
        inside = [path] if path.is_file() else sorted(path.rglob("*"))
        found = [x for x in inside if x == path or x.suffix.lower() in VIDEO_SUFFIXES]
        if not found:
            raise RanniError(f"{path} holds no videos ({', '.join(VIDEO_SUFFIXES)}).")
        files |= {file: file != path for file in found if file.is_file()}
    for file in tracked(list(files), "Hashing"):
        name = file.name.encode(errors="replace").decode()
        try:
            yield Video(name, sha256_of(file), file.resolve(), listed=files[file])
        except OSError as error:
            yield Result(name, "failed", 0, f"It cannot be read: {error.strerror}.", files[file])


def _read_cookies(path: Path) -> str:
    text = read_text(path, MAX_COOKIE_BYTES)
    lines = [x.rstrip(" ") for x in text.splitlines() if re.match(r"#HttpOnly_|[^#\s]", x)]
    # yt-dlp would print a line that it cannot read, and a cookie is a secret.
    if not lines or not all(re.fullmatch(r"([^\t]*\t){4}[\d.]*(\t[^\t]*){2}", x) for x in lines):
        raise RanniError(
            f"{path} is not a Netscape cookie file, with seven fields a line between tabs. "
            "Export it again, or use --cookies-from-browser."
        )
    return "\n".join(["# Netscape HTTP Cookie File", *lines, ""])


def _announced(result: Result) -> Result:
    note(f"{result.source_name}: {result.message}")
    return result
