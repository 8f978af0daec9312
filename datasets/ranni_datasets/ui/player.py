"""What the pages that play a fight share: packed tracks, and scripts as inlined modules."""

import base64
import zlib
from typing import Any
from urllib.parse import quote

import numpy as np
from jinja2 import Environment

_SHARED_FOLDER = "player"
_LEFT_READABLE = " !$()*+,-./:;=@[]^_`{|}~"  # in a data URL


def pack_tracks(tracks: Any) -> str:
    """Equally long rows of whole numbers, for `player/tracks.js`. Differences compress better."""
    changes = np.diff(np.asarray(tracks, np.int32), prepend=np.int32(0)).astype("<i4")
    return base64.b64encode(zlib.compress(changes.tobytes(), level=4)).decode()


def import_map(templates: Environment, folder: str) -> dict[str, dict[str, str]]:
    """Each script of `folder` and of `player/` as a data URL, which lets one file hold modules."""
    assert templates.loader is not None
    imports = {}
    for name in templates.list_templates(extensions=["js"]):
        if name.partition("/")[0] in (folder, _SHARED_FOLDER):
            source = f"{templates.loader.get_source(templates, name)[0]}//# sourceURL={name}"
            imports[name] = f"data:text/javascript;charset=utf-8,{quote(source, _LEFT_READABLE)}"
    return {"imports": imports}
