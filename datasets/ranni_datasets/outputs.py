"""The one rule for outputs: a command replaces only its own earlier result, unless it is forced."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from ranni_datasets.errors import RanniError
from ranni_datasets.files import replacing, sha256_of, write_bytes


def refusal(path: Path, reason: str) -> RanniError:
    return RanniError(f"{path} {reason}. Name another output, or pass --force to replace it.")


@contextmanager
def output_file(
    path: Path | str, command: str, *, force: bool = False, inputs: Iterable[Path | str | None] = ()
) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` if the block succeeds and nothing is lost.

    A file may be replaced if it is empty, if it would not change, or if `command` wrote it and
    nobody has edited it since. Not even `force` replaces one of the command's `inputs`.
    """
    path = Path(path)
    if path.exists() and any(x and Path(x).exists() and path.samefile(x) for x in inputs):
        raise RanniError(f"{path} is also this command's input. Name another output.")
    with replacing(path) as scratch:
        yield scratch
        sha256 = sha256_of(scratch)
        if not force and path.exists() and path.stat().st_size:
            present = sha256_of(path)
            if present != sha256 and not is_own_output(path, command, present):
                raise refusal(path, f"exists, and is not as `{command}` last wrote it")
    with suppress(OSError):  # Without its receipt, a file is merely protected from the next run.
        write_bytes(_receipt_path(path), f"{command} {sha256}".encode())


def is_own_output(path: Path, command: str, sha256: str) -> bool:
    """Whether `command` last wrote the file at `path`, with this hash."""
    receipt = _receipt_path(path)
    return receipt.is_file() and receipt.read_bytes() == f"{command} {sha256}".encode()


def _receipt_path(path: Path) -> Path:
    name = hashlib.sha256(bytes(path.resolve())).hexdigest()
    return user_cache_path("ranni") / "outputs" / name
