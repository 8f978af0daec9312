"""The wire protocol of Undertale RL: one short text in each datagram, with no sequence numbers."""

import re

LOOPBACK = "127.0.0.1"
ACTION_PORT = 5005
DEFAULT_HOST = f"{LOOPBACK}:{ACTION_PORT}"
MAX_REQUEST_BYTES = 1024
MAX_REWARD = 1e24  # A larger one overflows the 32 bytes that Undertale RL's client reads.

GET, RESET = b"GET", b"RESET"
DONE, OK, ERR = b"DONE", b"OK", b"ERR"

_INTEGER = re.compile(rb"[+-]?[0-9]+")
_NUMBER = re.compile(rb"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(E[+-]?[0-9]+)?")


def normalise(datagram: bytes) -> bytes:
    return datagram.strip().upper()


def parse_action(message: bytes) -> int | None:
    return int(message) if _INTEGER.fullmatch(message) else None


def parse_reward(message: bytes) -> float | None:
    reward = float(message) if _NUMBER.fullmatch(message) else None
    return reward if reward is not None and abs(reward) < MAX_REWARD else None


def format_reward(reward: float) -> bytes:
    return b"%.6f" % reward if abs(reward) < MAX_REWARD else ERR
