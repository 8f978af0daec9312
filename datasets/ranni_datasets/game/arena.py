"""An arena's boundary in global X and Y, and its JSON file in dhmnr/ProjectRanni's format."""

import json
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ranni_datasets.errors import RanniError
from ranni_datasets.util.files import Document, read_json, write_bytes

MAX_CORNERS = 5_000
MAX_SPAN = 500  # game units; Margit's arena spans 60
MAX_FIELD_CELLS = 4_000_000

Point = tuple[float, float]


class DistanceField(NamedTuple):
    origin: Any  # X and Y of cell [0, 0]
    resolution: Any
    cells: Any  # [x, y, (signed distance, outward normal's X, its Y)]


class Boundary(Document):
    corners: Annotated[tuple[Point, ...], Field(min_length=3, max_length=MAX_CORNERS)]

    @model_validator(mode="after")
    def _check_span(self) -> Self:
        if not 0 < np.ptp(self.corners, axis=0).min() <= np.ptp(self.corners, 0).max() <= MAX_SPAN:
            raise ValueError(f"an arena needs an area, and spans at most {MAX_SPAN} units")
        return self

    @cached_property
    def polygon(self) -> Any:
        import shapely

        return shapely.Polygon(self.corners)

    def signed_distance(self, x: Any, y: Any) -> Any:
        """Distance to the edge: negative inside, and NaN for an unknown position."""
        import shapely

        with np.errstate(invalid="ignore"):
            distance = shapely.distance(self.polygon.exterior, shapely.points(x, y))
        signed = np.where(shapely.contains_xy(self.polygon, x, y), -distance, distance)
        return np.where(np.isnan(x + y), np.nan, signed)

    def field(self, resolution: float = 0.25, padding: float = 10) -> DistanceField:
        low, high = np.min(self.corners, axis=0) - padding, np.max(self.corners, axis=0) + padding
        if resolution <= 0 or np.prod((high - low) / resolution) > MAX_FIELD_CELLS:
            raise RanniError(f"A distance field holds 1 to {MAX_FIELD_CELLS:,} cells.")
        axes = (np.arange(a, b + resolution, resolution) for a, b in zip(low, high, strict=True))
        distance = self.signed_distance(*np.meshgrid(*axes, indexing="ij"))
        slope = np.stack(np.gradient(distance), axis=-1)
        normal = slope / np.maximum(np.linalg.norm(slope, axis=-1, keepdims=True), 1e-9)
        cells = np.concatenate([distance[..., None], normal], axis=-1)
        return DistanceField(*(np.asarray(x, np.float32) for x in (low, resolution, cells)))


def look_up(field: DistanceField, position: Any) -> Any:
    """The nearest cell to one (X, Y), for NumPy and JAX alike."""
    cell = ((position - field.origin) / field.resolution + 0.5).astype(np.int32)
    x, y = (cell[axis].clip(0, field.cells.shape[axis] - 1) for axis in (0, 1))
    return field.cells[x, y]


def read_boundary(path: Path) -> Boundary:
    """The file stores each corner as (Y, -X)."""
    content = read_json(path)
    if not isinstance(content, dict) or "polygon" not in content:
        raise RanniError(f'{path} needs a "polygon". `features arena` makes one from a trace.')
    pairs = Boundary.parse({"corners": content["polygon"]}, path).corners
    return Boundary(corners=tuple((-b, a) for a, b in pairs))


def write_boundary(boundary: Boundary, path: Path) -> None:
    pairs = [(y, -x) for x, y in boundary.polygon.exterior.coords]
    content = {"polygon": pairs, "resolution": 0.1, "padding": 10.0}
    write_bytes(path, json.dumps(content, indent=1).encode())
