"""The boss's name, read by OCR from just above its bar."""

import difflib
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ranni_datasets.errors import import_extra
from ranni_datasets.util.files import Document, read_yaml
from ranni_ingest.clips.layout import Layout
from ranni_ingest.clips.picture import Picture

UNKNOWN_BOSS = "unknown"
MAX_TRIES, MAX_AVERAGED = 4, 40
LEGIBLE = 0.9  # the OCR's own confidence
MAX_WORD_GAP_PX, WIDEST_LETTER_PX = 36, 13
INK = 0.5  # the faintest stroke, as a share of the first letters' strongest
_LOADING = threading.Lock()


class _Rule(Document):
    key: str
    has: list[set[str]]


class _Bosses(Document):
    names: dict[str, list[str]]
    words: list[_Rule]
    unique: list[str]


@cache
def _bosses() -> _Bosses:
    path = Path(__file__).with_name("bosses.yaml")
    return _Bosses.parse(read_yaml(path), path)


def ocr_is_installed() -> bool:
    return all(find_spec(module) for module in ("rapidocr", "onnxruntime"))


def name_plate(picture: Picture, layout: Layout, bar_top: int) -> bytes:
    """The image of the boss's name, as a grey JPEG so that hours of them fit in memory."""
    left, top, right, bottom = layout.boss_name
    drift = bar_top - layout.boss.top
    size = round(right - left), round(bottom - top)
    grey = picture.resample(picture.planes[0], (left, top + drift, right, bottom + drift), size)
    return cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()


def read_boss(plates: Sequence[bytes]) -> str:
    """Vote among OCR readings of one attempt. A confident match to a known name ends the vote."""
    votes: Counter[str] = Counter()
    distinct = list(dict.fromkeys(plates))
    spaced = distinct[len(distinct) > MAX_TRIES :: max(len(distinct) // MAX_TRIES, 1)]
    tries = [(_grey(plate), INK) for plate in spaced[:MAX_TRIES]]
    if len(distinct) > MAX_TRIES:  # The name stands still, so a mean clears the scene behind it.
        sample = distinct[:: len(distinct) // MAX_AVERAGED + 1]
        mean = np.mean([_grey(plate) for plate in sample], axis=0).astype(np.uint8)
        tries = [(mean, INK / 2), *tries[:-1]]
    for grey, ink in tries:
        name = _cropped(grey, ink)
        text, confidence = _recognise(name)
        key = boss_key(text, legible=confidence > LEGIBLE)
        if key and (confidence > LEGIBLE or _could_span(key, name.shape[1])):
            votes[key] += 1
            if key in _bosses().names and (confidence > LEGIBLE or votes[key] > 1):
                return key
    return votes.most_common(1)[0][0] if votes else UNKNOWN_BOSS


def boss_key(text: str, *, legible: bool = True) -> str | None:
    """The value of `episodes.boss` for a name that was read or typed."""
    bosses, words = _bosses(), _words(text)
    slug = "_".join(words)
    if slug in bosses.names:
        return slug
    if key := _listed_key("".join(words), legible):
        return key
    for rule in bosses.words:
        if all(options.intersection(words) for options in rule.has):
            return rule.key
    if words and words[0] in bosses.unique:
        return words[0]
    return slug[:80].strip("_") if legible and len(slug) > 3 and slug.isascii() else None


def _listed_key(letters: str, legible: bool) -> str | None:
    """The boss with a name very like this one, unless another's is about as like."""
    (best, key), (second, _), *_ = sorted(
        (
            (
                max(
                    difflib.SequenceMatcher(None, letters, "".join(_words(x))).ratio()
                    for x in names
                ),
                key,
            )
            for key, names in _bosses().names.items()
        ),
        reverse=True,
    )
    enough = 0.88 if legible else 0.62 if len(letters) > 7 else 1
    if not letters.isascii():
        enough = 0.75  # One wrong sign is a large share of a short name.
    return key if best >= enough and best - second > (0.03 if legible else 0.07) else None


def _words(text: str) -> list[str]:
    """In lower case, and without accents."""
    decomposed = unicodedata.normalize("NFKD", text.casefold().replace("ł", "l"))
    return re.findall(r"[^\W_]+", "".join(x for x in decomposed if not unicodedata.combining(x)))


def _grey(plate: bytes) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(plate, np.uint8), cv2.IMREAD_GRAYSCALE))


def _could_span(key: str, width_px: int) -> bool:
    """Blur costs a reading some letters, which makes a long name like a shorter one."""
    return any(len(name) * WIDEST_LETTER_PX >= width_px for name in _bosses().names[key])


def _cropped(grey: np.ndarray, ink: float) -> np.ndarray:
    # The cost grows with the width, and scenery past the name is read as more letters.
    strokes = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((1, 15), np.uint8)).max(axis=0)
    inked = np.flatnonzero(strokes >= ink * strokes[:100].max())
    last = inked[(np.diff(inked, append=np.inf) > MAX_WORD_GAP_PX).argmax()]
    return grey[:, : max(last + 16, 100)]


def _recognise(grey: np.ndarray) -> tuple[str, float]:
    with _LOADING:
        engine = _engine()
    found = engine(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR))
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
