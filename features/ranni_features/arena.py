"""From a walk round an arena's edge to its boundary, and a picture of the distance field."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from ranni_datasets.errors import RanniError
from ranni_datasets.game.arena import Boundary, read_boundary, write_boundary
from ranni_datasets.outputs import output_file, require_page_name
from ranni_datasets.ui.charts import Chart, Series
from ranni_datasets.ui.page import Section, write_page
from ranni_datasets.util.files import read_json

OUT_COMMAND, CHART_COMMAND = "features arena --out", "features arena --chart"
MAX_TRACE_BYTES = 2**26
MAX_STRIDE = 20  # A longer step is a bad read or a teleport.
MIN_AREA = 25
CONTOURS = 5
MAX_GAP_SHARE = 0.25  # of the perimeter, that may lie between the walk's two ends


class Arena(NamedTuple):
    boundary: Boundary
    walk: np.ndarray  # [sample, (X, Y)]; empty for a boundary file


def read_arena(path: Path | str, tolerance: float = 0.5) -> Arena:
    """Read a boundary file, or work one out from a trace, to within `tolerance` units."""
    path = Path(path)
    content = read_json(path, MAX_TRACE_BYTES)
    if isinstance(content, dict) and "polygon" in content:
        return Arena(read_boundary(path), np.empty((0, 2)))
    try:
        samples = [(sample["global_x"], sample["global_y"]) for sample in content["player_path"]]
        walk = np.array(samples, float).reshape(-1, 2)
    except (KeyError, TypeError, ValueError) as error:
        raise RanniError(
            f'{path} needs a "polygon", or a "player_path" with a number for each global_x and '
            "global_y, as `ingest trace` writes it."
        ) from error
    walk = _without_spikes(walk[np.isfinite(walk).all(axis=1)])
    corners = shapely.get_coordinates(_enclosed(walk, path).simplify(tolerance))[:-1].tolist()
    return Arena(Boundary.parse({"corners": corners}, path), walk)


def write_arena(arena: Arena, path: Path | str, *, force: bool = False) -> None:
    """Write the boundary as JSON, in the format that dhmnr/ProjectRanni also reads."""
    with output_file(path, OUT_COMMAND, force=force) as scratch:
        write_boundary(arena.boundary, scratch)


def draw_arena(arena: Arena, path: Path | str, *, force: bool = False) -> None:
    require_page_name(path)
    polygon = arena.boundary.polygon
    depth = shapely.maximum_inscribed_circle(polygon).length
    spacing = max(round(depth / CONTOURS), 1)
    insets = [polygon.buffer(-x) for x in np.arange(spacing, depth, spacing)]
    gap = np.full((1, 2), np.nan)
    contours = [gap]
    for ring in shapely.get_rings(shapely.get_parts(insets)):
        contours += [shapely.get_coordinates(ring), gap]
    series = [Series("boundary", *polygon.exterior.xy, colour="ink")]
    if len(arena.walk):
        walk = shapely.get_coordinates(shapely.LineString(arena.walk).simplify(0.05))
        series.append(Series("walk", *walk.T, colour="blue"))
    label = f"distance from the edge, a line every {spacing}"
    series.append(Series(label, *np.concatenate(contours).T, style="dashed", colour="grey"))
    text = (
        f"{len(arena.boundary.corners)} corners enclose {polygon.area:,.0f} square units. "
        f"The deepest point is {depth:.1f} from the edge."
    )
    chart = Chart(series, "global X", "global Y", to_scale=True)
    with output_file(path, CHART_COMMAND, force=force) as scratch:
        write_page(scratch, "Arena", [Section("Distance to the edge", [text], charts=[chart])])


def _without_spikes(walk: np.ndarray) -> np.ndarray:
    far = np.linalg.norm(np.diff(walk, axis=0), axis=1) > MAX_STRIDE
    return walk[~(np.append(True, far) & np.append(far, True))] if len(walk) > 2 else walk


def _enclosed(walk: np.ndarray, path: Path) -> shapely.Polygon:
    """Everything that the walk goes round, however often it crosses itself."""
    ring = shapely.union_all([shapely.LineString([*walk, walk[0]])] if len(walk) > 2 else [])
    faces = shapely.get_parts(shapely.union_all(shapely.polygonize([ring])))
    largest = max(faces, key=lambda face: face.area, default=shapely.Polygon())
    if largest.area < MIN_AREA:
        raise RanniError(f"The walk in {path} encloses no arena. Walk all the way round its edge.")
    unwalked = largest.exterior.difference(shapely.LineString(walk).buffer(1e-3))
    if unwalked.length > MAX_GAP_SHARE * largest.exterior.length:
        raise RanniError(f"The walk in {path} ends far from its start. Walk all the way round.")
    return shapely.Polygon(largest.exterior)
