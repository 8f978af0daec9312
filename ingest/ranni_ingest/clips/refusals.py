"""Staying within a site's limits, and what to tell the user when it refuses."""

import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from urllib.parse import urlsplit

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note

FIRST_RETRY_S = 0.25  # after a dropped connection; it doubles each time
BACK_OFF_S = (5, 15)  # after each rate limit. A longer one lasts up to an hour.
YOUTUBE_PAUSE_S, OTHER_PAUSE_S = 5, 0.1  # between videos or lists
YOUTUBE_REQUEST_PAUSE_S = 0.75  # as in yt-dlp's own `sleep` preset

_LIMITED = r"Error 429|rate-limited|try again later"
_WAIT = "The site is limiting requests. Wait an hour and run the command again: it resumes."
_UPDATE = 'Update yt-dlp (this is {version}) with: pip install -U "yt-dlp[default]"'
_ADVICE = {  # The first that matches is given.
    _LIMITED: _WAIT,
    "Sign in|members-only|Error 401": "Pass --cookies or --cookies-from-browser.",
    "Error 403": f"The site refused the request. If it is not private, it has changed. {_UPDATE}. "
    "If that does not help, pass --cookies-from-browser.",
    "cookies database|unsupported browser|load cookies": "Check --cookies-from-browser, "
    "or export a file for --cookies.",
    "format is not available": 'YouTube needs a JavaScript runtime: pip install ".[youtube]". '
    f"If you have one: {_UPDATE}",
    r"Error 5\d\d": "The site is failing. Run the command again later, and it resumes.",
    "Giving up after": "Run the command again, and it resumes.",
    "TransportError|timed out|Connection|resolve": "Check the network and the link.",
    "Error 404|Error 410|Unsupported URL": "Check the link.",
    "latest version|Unable to extract|Failed to extract|extraction failed": "The site may have "
    f"changed. {_UPDATE}",
}
_LOCK = threading.Lock()  # not the pacer's own, since a pacer is sent to Dask's workers


def advice(error: str) -> str:
    """The cure for one of yt-dlp's errors."""
    cure = next(
        (cure for sign, cure in _ADVICE.items() if re.search(sign, error)), "Check the link."
    )
    return cure.format(version=version("yt-dlp"))


@dataclass
class Pacer:
    """Spaces out one run's visits to each site, and stops them once it has set a lasting limit."""

    _next_s: dict[str, float] = field(default_factory=dict)
    _limited: set[str] = field(default_factory=set)

    def request_pause_s(self, url: str) -> float:
        return YOUTUBE_REQUEST_PAUSE_S if _site(url) == "youtube" else 0

    def call[Value](
        self, url: str, visit: Callable[[], Value], waiting: Callable[[], None] | None = None
    ) -> Value:
        """`waiting` is called during each pause, and may raise to end it."""
        site, waits_s = _site(url), list(BACK_OFF_S)
        while True:
            self._wait_turn(site, waiting)
            try:
                return visit()
            except Exception as error:
                if not re.search(_LIMITED, str(error)):
                    raise
                if not waits_s:
                    self._limited.add(site)
                    raise
                note(f"The site is limiting requests. Trying again in {waits_s[0]:g} s.")
                with _LOCK:
                    self._next_s[site] = max(self._next_s[site], time.time() + waits_s.pop(0))

    def _wait_turn(self, site: str, waiting: Callable[[], None] | None) -> None:
        while site not in self._limited:
            with _LOCK:
                if (wait_s := self._next_s.get(site, 0) - time.time()) <= 0:
                    pause_s = YOUTUBE_PAUSE_S if site == "youtube" else OTHER_PAUSE_S
                    self._next_s[site] = time.time() + pause_s
                    return
            if waiting:
                waiting()
            time.sleep(min(wait_s, 0.2))
        raise RanniError(f"It was not asked for. {_WAIT}")


def _site(url: str) -> str:
    host = urlsplit(url).hostname or ""
    youtube = url.startswith("ytsearch") or re.search(r"(^|\.)(youtube\.com|youtu\.be)$", host)
    return "youtube" if youtube else host
