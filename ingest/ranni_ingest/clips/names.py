"""The boss's name, read by OCR from just above its bar."""

import difflib
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np

from ranni_datasets.errors import import_extra
from ranni_ingest.clips.layout import Layout
from ranni_ingest.clips.picture import Picture

UNKNOWN_BOSS = "unknown"
MAX_TRIES = 4
LEGIBLE = 0.9  # the OCR's own confidence
MAX_WORD_GAP_PX = 36
_LOADING = threading.Lock()


def ocr_is_installed() -> bool:
    return all(find_spec(module) for module in ("rapidocr", "onnxruntime"))


def name_plate(picture: Picture, layout: Layout, bar_top: int) -> bytes:
    """The image of the boss's name, as a grey JPEG so that hours of them fit in memory."""
    left, top, right, bottom = layout.boss_name
    drift = bar_top - layout.boss.top
    size = round(right - left), round(bottom - top)
    grey = picture.resample(picture.planes[0], (left, top + drift, right, bottom + drift), size)
    return cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()


def read_boss(plates: Sequence[bytes], layout: Layout) -> str:
    """Vote among OCR readings of one attempt. A confident match to a known name ends the vote."""
    votes: Counter[str] = Counter()
    distinct = list(dict.fromkeys(plates))
    spaced = distinct[len(distinct) > MAX_TRIES :: max(len(distinct) // MAX_TRIES, 1)]
    for plate in spaced[:MAX_TRIES]:
        text, confidence = _recognise(plate)
        if key := boss_key(text, layout, legible=confidence > LEGIBLE):
            votes[key] += 1
            if key in layout.bosses and (confidence > LEGIBLE or votes[key] > 1):
                return key
    return votes.most_common(1)[0][0] if votes else UNKNOWN_BOSS


def boss_key(text: str, layout: Layout, *, legible: bool = True) -> str | None:
    """The value of `episodes.boss` for a name that was read or typed."""
    slug = _slug(text)
    listed = {_slug(name): key for key, names in layout.bosses.items() for name in (key, *names)}
    close = difflib.get_close_matches(slug, listed, n=1, cutoff=0.88 if legible else 0.62)
    if close and (legible or len(slug) > 7):
        return listed[close[0]]
    if (first_word := slug.partition("_")[0]) in layout.bosses:
        return first_word
    return slug[:80].strip("_") if legible and len(slug) > 3 else None


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
    return "_".join(re.findall(r"[a-z0-9]+", plain))


def _recognise(plate: bytes) -> tuple[str, float]:
    grey = np.asarray(cv2.imdecode(np.frombuffer(plate, np.uint8), cv2.IMREAD_GRAYSCALE))
    # The cost grows with the width, and scenery past the name is read as more letters.
    strokes = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((1, 15), np.uint8)).max(axis=0)
    inked = np.flatnonzero(strokes >= 0.5 * strokes[:100].max())
    last = inked[(np.diff(inked, append=np.inf) > MAX_WORD_GAP_PX).argmax()]
    with _LOADING:
        engine = _engine()
    found = engine(cv2.cvtColor(grey[:, : max(last + 16, 100)], cv2.COLOR_GRAY2BGR))
    return (found.txts[0], found.scores[0]) if found.txts else ("", 0)


@cache
def _engine() -> Any:
    import_extra("onnxruntime", "ocr")
    return import_extra("rapidocr", "ocr").RapidOCR(
        params={
            "Global.use_det": False,
            "Global.use_cls": False,
            "Global.log_level": "error",
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            # Without it, each reading fragments the heap by another 10 MB.
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
        }
    )
