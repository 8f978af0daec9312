"""The bundled game in a window, as a real game would be: it takes keys and shows pixels."""

import json
from pathlib import Path
from typing import Any

from ranni_datasets.errors import RanniError
from ranni_datasets.ui.console import note
from ranni_datasets.util.files import replace_file, scratch_file
from ranni_ingest.udp.rooms import Rooms

SIGNAL_POLL_MS = 100


def show_rooms(readings: Path | str) -> None:
    """Run until the window is closed, keeping the game's readings in that JSON file."""
    game, window, readings = Rooms(), _open_window(), Path(readings)
    window.title("Rooms")
    window.tk.eval("pack [label .view -image [image create photo view] -border 0]")
    window.geometry("+0+0")

    def draw() -> None:
        frame = game.frame()
        window.tk.call("view", "put", b"P6 %d %d 255 " % frame.shape[1::-1] + frame.tobytes())
        window.update_idletasks()
        with scratch_file(readings.parent) as scratch:  # No sync, which could outlast a key's hold.
            scratch.write_text(json.dumps(game.readings()))
            replace_file(scratch, readings)

    def pressed(event: Any) -> None:
        game.press(event.keysym.lower())
        draw()

    def heed_signals() -> None:
        window.after(SIGNAL_POLL_MS, heed_signals)

    window.bind("<KeyPress>", pressed)
    window.wait_visibility()
    window.focus_force()
    draw()
    window.update()
    area = window.winfo_rootx(), window.winfo_rooty(), window.winfo_width(), window.winfo_height()
    note(f"The game is at screen:{','.join(map(str, area))}. Arrows move, z opens, r restarts.")
    heed_signals()
    window.mainloop()


def _open_window() -> Any:
    try:
        import tkinter
    except ImportError as error:
        raise RanniError("The window needs Tk. On Debian, install python3-tk.") from error
    try:
        return tkinter.Tk()
    except tkinter.TclError as error:
        raise RanniError(
            f"No window can open ({error}). `rl udp-play --set udp_demo=true` needs none."
        ) from error
