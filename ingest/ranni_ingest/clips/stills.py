"""`ingest hud`: the HUD of screenshots, or of moments in a video, and a drawing of it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from ranni_datasets.errors import RanniError
from ranni_datasets.outputs import check_outputs, output_file
from ranni_datasets.ui.console import tracked
from ranni_ingest.clips.frames import MAX_SIDE_PX, Damage, decode_steps, plan_steps
from ranni_ingest.clips.hud import Hud, search_hud
from ranni_ingest.clips.layout import HEIGHT_PX, WIDTH_PX, Layout, load_layout
from ranni_ingest.clips.picture import Picture

_FOUND, _SOUGHT, _LEVEL = (80, 255, 80), (255, 120, 255), (255, 255, 0)  # BGR
_FINEST_HZ = 120
_COMMAND, _SUFFIX = "ingest hud", ".hud.png"


def read_hud(
    paths: Path | str | Sequence[Path | str],
    *,
    at_s: Sequence[float] = (),
    draw: Path | str | None = None,
    force: bool = False,
) -> list[dict[str, Any]]:
    """A record for each image or, with `at_s`, for each of those moments in each video.

    A hidden bar is None. `draw` is a folder for pictures of what was found.
    """
    paths = [paths] if isinstance(paths, Path | str) else paths
    if draw is not None:
        earlier = [path for path in paths if Path(path).resolve().name.endswith(_SUFFIX)]
        sources = [path for path in paths for _ in at_s or [None]]
        for number, path in enumerate(sources, 1):
            target = _drawing_path(draw, number, path)
            check_outputs({_COMMAND: target}, force=force, inputs=earlier)
    layout, records = load_layout(), []
    for path in tracked(paths, "Reading"):
        for time_s, picture in _pictures(Path(path), at_s):
            hud = search_hud(picture, layout)
            bars = {"hp": hud.hp, "fp": hud.fp, "stamina": hud.stamina}
            shares = {"boss_hp_frac": hud.boss_hp_frac}
            shares |= {f"hero_{name}_frac": bar and bar.frac for name, bar in bars.items()}
            record: dict[str, Any] = {"file": str(path)} | ({"time_s": time_s} if at_s else {})
            record |= {name: share and round(share, 4) for name, share in shares.items()}
            record["banner"] = hud.banner
            if draw is not None:
                record["drawing"] = str(_drawing_path(draw, len(records) + 1, path))
                drawing = _drawing(picture.within(hud.viewport), hud, layout)
                with output_file(record["drawing"], _COMMAND, force=force) as scratch:
                    scratch.write_bytes(cv2.imencode(".png", drawing)[1].tobytes())
            records.append(record)
    return records


def _drawing_path(folder: Path | str, number: int, source: Path | str) -> Path:
    return Path(folder, f"{number}-{Path(source).stem}{_SUFFIX}")


def _pictures(path: Path, at_s: Sequence[float]) -> Iterator[tuple[float | None, Picture]]:
    if not at_s:
        yield None, Picture.of_image(_read_image(path))
    for time_s in at_s:
        try:
            steps = plan_steps(path, _FINEST_HZ, time_s, time_s + 1)
            first = steps._replace(pts=steps.pts[:1])
            frames = list(decode_steps(path, first, Damage())) if len(first.pts) else []
        except RanniError as error:
            raise RanniError(f"{path}: {str(error).replace('--start', '--at')}") from error
        yield from ((time_s, Picture.of_frame(frame)) for frame in frames)


def _read_image(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        try:
            image = Image.open(file, formats=("PNG", "JPEG", "WEBP", "BMP", "AVIF", "TIFF", "GIF"))
            if max(image.size) > MAX_SIDE_PX:
                raise Image.DecompressionBombError
            return cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR)
        except Image.DecompressionBombError as error:
            raise RanniError(f"{path} is over {MAX_SIDE_PX} pixels a side. Shrink it.") from error
        except UnidentifiedImageError as error:
            raise RanniError(f"{path} is not an image. For a video, add --at TIME.") from error
        except (OSError, SyntaxError, ValueError) as error:
            raise RanniError(f"{path} is damaged ({error}). Copy it again.") from error


def _drawing(picture: Picture, hud: Hud, layout: Layout) -> np.ndarray:
    """The game's picture, with each part framed: green where found, pink where only sought."""
    image = picture.cut((0, 0, WIDTH_PX, HEIGHT_PX))

    def frame(box: Sequence[float], text: str, found: bool) -> None:
        left, top, right, bottom = map(round, box)
        colour = _FOUND if found else _SOUGHT
        cv2.rectangle(image, (left, top), (right, bottom), colour, 1)
        (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.6, 1)
        cv2.rectangle(image, (right + 6, top), (right + 14 + width, top + 17), (0, 0, 0), -1)
        cv2.putText(image, text, (right + 10, top + 14), cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour)

    bars = [("HP", layout.hp, hud.hp), ("FP", layout.fp, hud.fp)]
    bars += [("stamina", layout.stamina, hud.stamina)]
    for name, place, bar in bars + [("boss", layout.boss, bar) for bar in hud.bosses or [None]]:
        top, right = (bar.top, place.start + bar.length_px) if bar else (place.top, place.end)
        text = f"{name} {bar.frac:.1%}" if bar else f"{name} not found"
        frame((place.start, top - 2, right, top + 14), text, bar is not None)
        if bar:
            level = round(place.start + bar.filled_px)
            cv2.line(image, (level, top - 4), (level, top + 14), _LEVEL, 2)
    frame(layout.banner_box, f"banner: {hud.banner}", hud.banner != "none")
    return image
