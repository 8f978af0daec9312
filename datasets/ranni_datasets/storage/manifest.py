"""A revision: an immutable list of files, named by the hash of that list."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from ranni_datasets.util.files import Document, format_version

SHORT_ID_LENGTH = 12
EXTRA_NAME_PATTERN = r"^[a-z][a-z0-9_]{0,39}$"

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
TableName = Literal["episodes", "steps"]
ExtraName = Annotated[str, Field(pattern=EXTRA_NAME_PATTERN)]


class StoredFile(Document):
    """A file whose name is its hash, so no manifest can point outside the store."""

    path: Annotated[
        str, Field(pattern=r"^(episodes|steps|media|tables)/[0-9a-f]{64}\.[a-z0-9]{1,8}$")
    ]
    bytes: NonNegativeInt

    @property
    def sha256(self) -> str:
        return self.path.partition("/")[2].partition(".")[0]


class Shard(Document):
    """Whole episodes, sorted by id and step: their rows of both tables, and their videos."""

    episodes: StoredFile
    steps: StoredFile
    media: tuple[StoredFile, ...] = ()
    episode_count: NonNegativeInt
    step_count: NonNegativeInt


ExtraTables = Mapping[str, Sequence[StoredFile]]


class Manifest(Document):
    format_version: int = format_version(1)
    parent: Sha256 | None
    message: str
    created: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    shards: tuple[Shard, ...]
    # Rows that belong to no episode, such as a result for every game of a tournament.
    tables: dict[ExtraName, Annotated[tuple[StoredFile, ...], Field(min_length=1)]] = Field(
        default={}, exclude_if=lambda tables: not tables
    )

    @property
    def id(self) -> str:
        """Leaves out the time, so the same import gives the same revision anywhere."""
        content = self.model_dump(mode="json", exclude={"created"})
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    @property
    def videos(self) -> list[StoredFile]:
        return [file for shard in self.shards for file in shard.media]

    @property
    def files(self) -> list[StoredFile]:
        groups = [(shard.episodes, shard.steps, *shard.media) for shard in self.shards]
        return [file for group in (*groups, *self.tables.values()) for file in group]


def short_reference(name: str, revision_id: str) -> str:
    return f"{name}@{revision_id[:SHORT_ID_LENGTH]}"
