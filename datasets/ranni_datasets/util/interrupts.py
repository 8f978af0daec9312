"""Ctrl-C that always stops a command.

Python raises KeyboardInterrupt in whatever code runs next, and two kinds of code lose it: callbacks
of the garbage collector, such as JAX's, and compiled modules as they load, which may also crash.
"""

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any

RETRY_S = 0.01
CTRL_CLOSE_EVENT = 2
CLOSE_GRACE_S = 5  # after which Windows ends the process anyway


@contextmanager
def reliable_interrupts() -> Iterator[None]:
    """Hold Ctrl-C back until an import has finished, and send it again if Python drops it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual_handler, usual_hook = signal.getsignal(signal.SIGINT), sys.unraisablehook

    def resend_dropped(dropped: Any) -> None:
        if isinstance(dropped.exc_value, KeyboardInterrupt):
            _interrupt_soon()
        else:
            usual_hook(dropped)

    if usual_handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = resend_dropped
    try:
        yield
    except RuntimeError as error:  # as DuckDB reports it
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from error
        raise
    finally:
        sys.unraisablehook = usual_hook
        if usual_handler is not None:
            signal.signal(signal.SIGINT, usual_handler)


def interrupt_on_signals() -> None:
    """Make `kill` and a closed terminal unwind as Ctrl-C does, so that clean-up runs."""
    if threading.current_thread() is threading.main_thread():
        for name in {"SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"} & {*dir(signal)}:
            signal.signal(getattr(signal, name), _interrupt)
        _interrupt_on_console_close()


@cache  # The cache also keeps the handler alive.
def _interrupt_on_console_close() -> object:
    """Windows calls the handler on a new thread, and ends the process as soon as it returns."""
    if sys.platform != "win32":
        return None
    import ctypes

    @ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_ulong)
    def handler(event: int) -> bool:
        if event != CTRL_CLOSE_EVENT:
            return False
        _send_interrupt()
        time.sleep(CLOSE_GRACE_S)
        return True

    ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
    return handler


def _interrupt(number: int, frame: FrameType | None) -> None:
    while frame and frame.f_globals.get("__name__") != "importlib._bootstrap":
        frame = frame.f_back
    if frame is None:
        raise KeyboardInterrupt
    _interrupt_soon()


def _interrupt_soon() -> None:
    # A bare thread, because the interrupted code may hold one of `threading`'s locks.
    _thread.start_new_thread(_send_interrupt, ())


def _send_interrupt() -> None:
    time.sleep(RETRY_S)
    # A real signal also ends a wait. On Windows, `os.kill` would end the process.
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        os.kill(os.getpid(), signal.SIGINT)
