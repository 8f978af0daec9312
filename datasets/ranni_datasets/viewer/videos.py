"""The viewer's video folder. It is shared with the page, so it holds only the page's videos."""

import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote

from ranni_datasets.outputs import is_own_output, output_file, refusal
from ranni_datasets.revision import Revision
from ranni_datasets.util.files import PARTIAL_SUFFIX, sha256_of

COMMAND = "datasets view"

_COPY_NAME = re.compile(r"[0-9a-f]{64}\.\w+")
_SCRATCH_NAME = re.compile(rf"\.[0-9a-f]{{32}}{re.escape(PARTIAL_SUFFIX)}")


@dataclass(frozen=True)
class VideoFolder:
    folder: Path
    addresses: dict[str, str]  # from a value of the `video` column to its URL in the page
    missing: dict[Path, Path]  # from each copy that is to be made to its source
    stale: list[Path]

    @classmethod
    def plan(cls, revision: Revision, videos: set[str], page: Path, force: bool) -> Self:
        """Decide what to copy and delete. Every refusal comes before anything is written."""
        folder = page.with_name(f"{page.stem}_videos")
        wanted = {folder / Path(video).name: video for video in videos}
        present = [path for path in folder.glob("*") if path.is_file()]
        named = {path for path in present if _COPY_NAME.fullmatch(path.name)}
        intact = {path for path in named if sha256_of(path) == path.stem}
        ours = {path for path in named if path in wanted or _was_copied(revision, path)}
        # A copy that was edited, or a hash-named video that nothing is known about.
        if (doubtful := sorted(intact ^ ours)) and not force:
            raise refusal(doubtful[0], f"is not as `{COMMAND}` wrote it, and would be removed")
        stale = [*(intact | ours) - (intact & wanted.keys())]
        stale += [path for path in present if _SCRATCH_NAME.fullmatch(path.name)]
        missing = {
            copy: revision.media_path(video)
            for copy, video in wanted.items()
            if copy not in intact and video not in revision.withheld_videos
        }
        addresses = {
            video: quote(f"{folder.name}/{copy.name}")
            for copy, video in wanted.items()
            if copy in intact or copy in missing
        }
        return cls(folder, addresses, missing, stale)

    def update(self) -> None:
        for path in self.stale:
            path.unlink()
        for copy, source in self.missing.items():
            with output_file(copy, COMMAND) as scratch:
                shutil.copyfile(source, scratch)
        if self.stale:
            with suppress(OSError):  # Only an empty folder goes.
                self.folder.rmdir()


def _was_copied(revision: Revision, path: Path) -> bool:
    stored = revision.store.objects / "media" / path.name
    return stored.exists() or is_own_output(path, COMMAND, path.stem)
