"""How awkward the stand-in is. The defaults are an ordinary evening with the game."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class Faults:
    """It may be changed while the server runs. Times are game time, unless they say otherwise."""

    read_s: float = 0.004  # that each read or write holds the mutex for
    input_lag_s: float = 0.095  # from a key's call until the game acts on it; fitted to recordings
    input_jitter_s: float = 0.02  # either way, evenly
    stale_animations: bool = True  # whether the id at offset 0x20 is up to 0.15 s old
    mouse_sensitivity: float = 1
    player: Literal["keyboard", "gamepad", "absent"] = "keyboard"  # who is at the PC

    old_server: bool = False  # Siphon v1.2.0
    patched: bool = False  # Every offset reads nonsense.
    moved_fields: tuple[str, ...] = ()  # Only these do. They are named as in `memory.py`.
    hidden_speed: float = 1  # The game runs this much faster than it says.
    wrong_target_prob: float = 0  # for each tenth of a second
    stall_s: float = 0  # on the client's clock, that the next read takes
    failed_entries: int = 0  # of the next tries at the fog gate
    cut_downloads: int = 0  # of the next ones
