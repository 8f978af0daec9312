"""The errors that a user can fix."""

import importlib
from types import ModuleType


class RanniError(Exception):
    """A mistake in what was asked or supplied. The message names the cause and the cure."""


class DamagedDataError(RanniError):
    """A stored file is missing, or is not the file that was written."""


class LaterVersionError(RanniError):
    """A file is whole, but a later release wrote it."""

    def __init__(self, origin: object, evidence: str) -> None:
        super().__init__(
            f"{origin} comes from a later version: {evidence}. Upgrade Project Ranni to open it."
        )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise RanniError(
            f"This needs {module}, which is not installed. In a clone of Project Ranni, "
            f'run: pip install ".[{extra}]"'
        ) from error
