"""The doctor's findings, made fit to paste into a public bug report."""

import platform
import re
from importlib import metadata

from ranni_datasets.util.files import read_toml
from ranni_ingest.siphon.doctor import Finding
from ranni_ingest.siphon.settings import PRESETS, MemoryMap, Setup
from ranni_ingest.user_files import profile_bindings

_PACKAGES = ("project-ranni", "pysiphon", "grpcio", "protobuf")
# Siphon's and gRPC's own words can name anything: a path, an address or a window's title.
_SERVERS_WORDS = re.compile(r"(Siphon (?:refused|could not write) \w+): .*", re.DOTALL)
_KNOWN_FAILURE = re.compile(r"Failed to [a-z ]+[a-z]|(?:Input|Memory|Capture) not initialized")
_PATH = re.compile(r"""(?<![\w.])(?:[A-Za-z]:[\\/]|\\\\|~?/(?=\w)).*""", re.DOTALL)


def bug_report(findings: list[Finding], setup: Setup) -> list[Finding]:
    """Adds the versions and settings, and removes hosts, paths and the server's free text."""
    return [
        x._replace(found=_redacted(x.found, setup), cure=_redacted(x.cure, setup))
        for x in (*findings, _versions(), _settings(setup))
    ]


def _redacted(text: str, setup: Setup) -> str:
    def known_part(found: re.Match) -> str:
        known = _KNOWN_FAILURE.search(found[0])
        return f"{found[1]}{f': {known[0]}' if known else ''}. Run without --json for the rest."

    text = _SERVERS_WORDS.sub(known_part, text.replace(setup.host, "HOST"))
    return _PATH.sub("PATH", text)


def _versions() -> Finding:
    system = f"{platform.system()} {platform.machine()}"
    system += " (WSL)" * ("microsoft" in platform.release().lower())
    versions = [f"{name} {_version(name)}" for name in _PACKAGES]
    return Finding(
        "versions", True, ", ".join([*versions, f"Python {platform.python_version()}", system])
    )


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"


def _settings(setup: Setup) -> Finding:
    path = PRESETS / "memory.toml"
    shipped, own = MemoryMap.parse(read_toml(path), path).attributes, setup.memory.attributes
    changed = [name for name, x in shipped.items() if own.get(name) != x]
    local = setup.host.startswith(("127.", "localhost:", "[::1]", "in-process:"))
    facts = {
        "boss": setup.boss,
        "game version": setup.loadout.game_version or "not stated",
        "server": "on this machine" if local else "on another machine",
        "attributes changed or missing": ", ".join(changed) or "none",
        "keybinds": "the profile's" if setup.bindings == profile_bindings(setup.profile) else "own",
        "start": setup.start.text if setup.start else "the boss's first move",
        "stop": " or ".join(stop.text for stop, _ in setup.stops),
    }
    return Finding("settings", True, "; ".join(f"{key}: {x}" for key, x in facts.items()))
