"""A stored file's path in a repository. When `media/` is full, files go to `media-2/`, etc."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count

MAX_FOLDER_FILES = 10_000  # the Hub's limit

_LATER_FOLDER = re.compile(r"^(episodes|steps|media|tables|revisions)-\d+/")


def locate(hub_paths: Iterable[str]) -> dict[str, str]:
    """From each file's name in the store to its path in the repository."""
    return {_LATER_FOLDER.sub(r"\1/", path): path for path in sorted(hub_paths)}


def with_new_files(located: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    """Give each new file a path in the first folder of its kind that has room."""
    paths = dict(located)
    sizes = Counter(path.partition("/")[0] for path in paths.values())
    for name in sorted(set(names) - set(paths)):
        kind, _, file = name.partition("/")
        folders = (f"{kind}-{number}" if number > 1 else kind for number in count(1))
        folder = next(folder for folder in folders if sizes[folder] < MAX_FOLDER_FILES)
        sizes[folder] += 1
        paths[name] = f"{folder}/{file}"
    return paths
