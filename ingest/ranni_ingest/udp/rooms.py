"""The bundled game: twelve rooms, and a chest that is 28 moves from the start."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import cv2
import numpy as np

from ranni_ingest.udp.server import serve_game
from ranni_ingest.udp.settings import GameConfig
from ranni_ingest.udp.trackers import ReadingsTracker

NAME = "rooms"
# Neighbouring rooms share a wall. @ is the start, and $ is the chest, which z opens.
MAP = """\
#################
#   #   #   #   #
# @             #
#   #   #   #   #
###### ####### ##
#   #   #   #   #
#       #       #
#   #   #   #   #
########## ######
#   #   #   #   #
#     $         #
#   #   #   #   #
#################
""".splitlines()
ROOM_TILES = 4  # from one wall to the next
ROOMS_ACROSS = len(MAP[0]) // ROOM_TILES
TILE_PIXELS = 44
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
WHITE, GOLD, HEART_RED = (255, 255, 255), (250, 200, 40), (255, 20, 20)

Place = tuple[int, int]  # row, column


def _find(tile: str) -> Place:
    return next((row, line.index(tile)) for row, line in enumerate(MAP) if tile in line)


START, CHEST = _find("@"), _find("$")


class Rooms:
    """It is its own keyboard: arrows move a tile, z opens the chest, and r starts again."""

    def __init__(self) -> None:
        self._restart()

    def press(self, key: str) -> None:
        if key in MOVES:
            row, column = self.hero[0] + MOVES[key][0], self.hero[1] + MOVES[key][1]
            self.hero = self.hero if MAP[row][column] == "#" else (row, column)
            if row % ROOM_TILES and column % ROOM_TILES:  # A doorway is still the last room.
                self.room = row // ROOM_TILES, column // ROOM_TILES
                self.visited.add(self.room)
        elif key == "z":
            self.opened |= self.hero == CHEST
        elif key == "r":
            self._restart()

    def release(self, key: str) -> None:
        pass

    def readings(self) -> dict[str, int]:
        room = self.room[0] * ROOMS_ACROSS + self.room[1]
        return {"room": room, "rooms": len(self.visited), "chests": int(self.opened)}

    def frame(self) -> np.ndarray:
        frame = _scenery(self.room, self.opened).copy()
        heart = np.array([(22, 42), (2, 20), (4, 6), (14, 3), (22, 12), (30, 3), (40, 6), (42, 20)])
        outline = (heart + _corner(self.room, self.hero)).astype(np.int32)
        cv2.fillPoly(frame, [outline], HEART_RED)
        cv2.polylines(frame, [outline], True, WHITE, 2)
        return frame

    def _restart(self) -> None:
        self.hero, self.opened = START, False
        self.room = START[0] // ROOM_TILES, START[1] // ROOM_TILES
        self.visited = {self.room}


@contextmanager
def serve_rooms(game: Rooms) -> Iterator[str]:
    """Serve it on a free loopback port with no window, at full speed. Yields the host."""
    config = GameConfig.named(NAME)
    instant = {
        table: tuple(press.model_copy(update={"hold_ms": 0}) for press in getattr(config, table))
        for table in ("keys", "reset_keys")
    }
    tracker = ReadingsTracker(game.readings, config)
    with serve_game(config.model_copy(update=instant), tracker, game, port=0) as listening:
        yield listening.host


def _corner(room: Place, tile: Place) -> np.ndarray:
    """Of a tile in its room's picture, as x and y."""
    return (np.subtract(tile, np.multiply(room, ROOM_TILES)) * TILE_PIXELS)[::-1]


@cache
def _scenery(room: Place, opened: bool) -> np.ndarray:
    """Each room has its own colour, and its own pattern on the walls."""
    number = room[0] * ROOMS_ACROSS + room[1]
    shades = np.array([[(number * 75 % 180, 170, value) for value in (70, 150, 240)]], np.uint8)
    floor, dark, light = cv2.cvtColor(shades, cv2.COLOR_HSV2RGB)[0]
    y, x = np.indices(((ROOM_TILES + 1) * TILE_PIXELS,) * 2)
    size = (5, 11, 22)[number % 3]
    patterns = (x // size + y // size, y // size, (x + y) // size, x // size)
    walls = np.where(patterns[number % 4][..., None] % 2, dark, light)
    top, left = np.multiply(room, ROOM_TILES)
    is_wall = np.array([[*line] for line in MAP])[top + y // TILE_PIXELS, left + x // TILE_PIXELS]
    picture = np.where((is_wall == "#")[..., None], walls, floor)
    if room == (CHEST[0] // ROOM_TILES, CHEST[1] // ROOM_TILES):
        corner = _corner(room, CHEST)
        box = (corner - 4).tolist(), (corner + TILE_PIXELS + 4).tolist()
        cv2.rectangle(picture, *box, GOLD, 3 if opened else cv2.FILLED)
    return picture
