"""A server's address, as users type it."""

import re

from ranni_datasets.errors import RanniError


def split_host(host: str, example: str) -> tuple[str, int]:
    found = re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):(\d{1,5})", host.strip(), re.ASCII)
    if found is None or not 0 < int(found[2]) < 2**16:
        raise RanniError(f"{host!r} is not a host and a port, such as {example}.")
    return found[1], int(found[2])


def check_host(host: str, example: str) -> str:
    return "{}:{}".format(*split_host(host, example))
