"""Geometry seen from above. A point is the complex number X + Yj, in metres.

Headings are radians, counterclockwise from +X. Cones are whole angles in degrees, as in the
game's scripts: 120 is 60 to each side.
"""

import cmath
import math
from collections.abc import Sequence

FPS = 60
FRAME_S = 1 / FPS


def unit(heading: float) -> complex:
    return cmath.rect(1, heading)


def wrapped(angle: float) -> float:
    return math.remainder(angle, math.tau)


def turned(heading: float, towards: complex, rate_deg_s: float) -> float:
    """The heading after one frame of turning towards a direction."""
    limit = math.radians(rate_deg_s) * FRAME_S
    return wrapped(heading + max(-limit, min(limit, wrapped(cmath.phase(towards) - heading))))


def in_cone(offset: complex, heading: float, cone_deg: float, centre_deg: float = 0) -> bool:
    """`centre_deg` turns the cone to the left of the heading."""
    off_centre = wrapped(cmath.phase(offset) - heading - math.radians(centre_deg))
    return abs(off_centre) <= math.radians(cone_deg) / 2


def dot(first: complex, second: complex) -> float:
    return first.real * second.real + first.imag * second.imag


def distance_to_segment(point: complex, start: complex, end: complex) -> float:
    line = end - start
    share = dot(point - start, line) / (dot(line, line) or 1)
    return abs(point - start - max(0, min(1, share)) * line)


def pushed_out(point: complex, centre: complex, radius: float) -> complex:
    """The nearest point that is not inside the circle. Repeating this slides a body round it."""
    offset = point - centre
    return point if abs(offset) >= radius else centre + radius * unit(cmath.phase(offset))


class Outline:
    """A polygon."""

    def __init__(self, corners: Sequence[Sequence[float]]) -> None:
        self.corners = [complex(*corner) for corner in corners]
        self._edges = list(zip(self.corners, [*self.corners[1:], self.corners[0]], strict=True))
        self._clear_centre, self._clear_radius = 0j, 0.0  # a disc known to be inside

    def distance_outside(self, point: complex) -> float:
        """0 for a point inside."""
        if abs(point - self._clear_centre) < self._clear_radius:
            return 0
        distance = min(distance_to_segment(point, *edge) for edge in self._edges)
        crossings = sum(
            point.real < a.real + (point.imag - a.imag) * (b - a).real / (b - a).imag
            for a, b in self._edges
            if (a.imag > point.imag) != (b.imag > point.imag)
        )
        if crossings % 2 == 0:
            return distance
        self._clear_centre, self._clear_radius = point, distance
        return 0
