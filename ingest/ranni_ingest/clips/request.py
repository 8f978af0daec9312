"""What was asked for: the videos, and how to read them."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from ranni_datasets.episodes.episode import ID_LENGTH
from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import USUAL_STEP_HZ
from ranni_datasets.util.files import Document
from ranni_ingest.clips.refusals import Pacer


class NoFightError(RanniError):
    """The video is whole, and has no attempt to keep."""


class Settings(Document):
    step_hz: float = Field(USUAL_STEP_HZ, ge=2, le=60)
    start_s: NonNegativeFloat = 0
    end_s: PositiveFloat | None = None
    boss: str | None = None  # the only one to keep
    assume_boss: str | None = None  # where the name cannot be read
    licence: str | None = None
    read_names: bool = False

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.end_s is not None and self.end_s <= self.start_s:
            raise ValueError("--end must come after --start")
        return self


@dataclass(frozen=True)
class Login:
    """How one run presents itself to sites."""

    cookies: str | None = None  # a cookie file's text, since yt-dlp would rewrite the file
    browser: str | None = None
    pacer: Pacer = field(default_factory=Pacer)


class Video(NamedTuple):
    name: str  # a file's bare name, or a URL
    identity: str  # a file's sha256, or the URL
    path: Path | None = None
    entry: dict[str, Any] | None = None  # yt-dlp's description, for a download
    listed: bool = False  # by a playlist, folder or search, and not by the user

    def episode_id(self, start_s: float, step_hz: float) -> str:
        content = f"{self.identity} {start_s:.3f} {step_hz:.3f}"
        return hashlib.sha256(content.encode()).hexdigest()[:ID_LENGTH]

    @property
    def file_stem(self) -> str:
        return hashlib.sha256(self.identity.encode()).hexdigest()[:32]


class Result(NamedTuple):
    source_name: str
    status: str  # added, skipped or failed
    attempts: int  # that are new to the dataset
    message: str
    listed: bool
