"""Which videos may be shared. Footage from YouTube or a video file may be someone else's."""

import re

from ranni_datasets.storage.manifest import Manifest
from ranni_datasets.storage.shards import read_table
from ranni_datasets.storage.store import Store

FOOTAGE_SOURCES = ("youtube", "video")
# Whole names only. The NC and ND variants forbid uses that a dataset's reader may make.
_OPEN_LICENCE = re.compile(
    r"(cc0|cc by( sa)?|creative commons attribution( share ?alike)?)( \d\.\d)?"
    r"( licen[cs]e)?( \(reuse allowed\))?|public domain"
)


def allows_sharing(licence: str | None) -> bool:
    return bool(
        _OPEN_LICENCE.fullmatch(" ".join((licence or "").lower().replace("-", " ").split()))
    )


def footage_licences(store: Store, manifest: Manifest) -> dict[str, bool]:
    """For each clip of footage, whether every episode that shows it allows sharing."""
    allowed: dict[str, bool] = {}
    for shard in (shard for shard in manifest.shards if shard.media):
        for row in read_table(store, shard, "episodes", ["video", "source", "licence"]).to_pylist():
            if row["video"] and row["source"] in FOOTAGE_SOURCES:
                so_far = allowed.get(row["video"], True)
                allowed[row["video"]] = so_far and allows_sharing(row["licence"])
    return allowed
