"""What may become public: the content of one named revision, and nothing else."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl
from huggingface_hub import HfApi

from ranni_datasets.errors import RanniError
from ranni_datasets.hub.remote import CARD, GIT_ATTRIBUTES, INDEX, Snapshot, manifest_name
from ranni_datasets.revision import Revision
from ranni_datasets.storage.manifest import SHORT_ID_LENGTH, Manifest, Shard
from ranni_datasets.storage.shards import read_episodes
from ranni_datasets.ui.console import counted, note, tracked

_PUSH_TITLE = re.compile(r"Push [\w.-]+@[0-9a-f]+")


@dataclass(frozen=True)
class Publication:
    """The revision that the user chose to make public, less the clips that it may not share."""

    revision: Revision
    restricted_clips: set[str]
    snapshot: Snapshot
    _covered_shards: dict[Shard, bool] = field(default_factory=dict)

    def select(self, revisions: dict[str, Revision]) -> dict[str, Revision]:
        """The revisions that may be sent along with this one."""
        self.check_repository()
        covered = {id: one for id, one in revisions.items() if self.covers(one.manifest)}
        if others := sorted(str(one) for id, one in revisions.items() if id not in covered):
            note(f"Not sent, as they hold data that {self.revision} lacks: {', '.join(others)}.")
        return covered

    def covers(self, manifest: Manifest) -> bool:
        """Whether another revision's every episode and extra row is in this one too."""
        tables = {file.path for files in manifest.tables.values() for file in files}
        return tables <= self._paths and all(map(self._covers_shard, manifest.shards))

    def check_repository(self) -> None:
        """Refuse to make a private repository public if its files or history hold anything more."""
        repo = self.snapshot.repo
        if not self.snapshot.private:
            media = {path for path in self.snapshot.files if path.startswith("media/")}
            if extra := media - (self._paths - self.restricted_clips):
                note(
                    f"{repo} already shows {counted(len(extra), 'video')} that this push would not "
                    "send. Only deleting the repository removes them from its history."
                )
        elif excess := self._excess_content() or self._unchecked_history():
            raise RanniError(
                f"{repo} stays private, and nothing was sent: {excess}. Publish to a new "
                f"repository: `datasets push --dataset {self.revision} --repo OWNER/NEW --public`."
            )

    def _excess_content(self) -> str | None:
        snapshot, listed = self.snapshot, {GIT_ATTRIBUTES, INDEX, CARD}
        for id in tracked(snapshot.revision_ids, f"Checking the history of {snapshot.repo}"):
            manifest = self._manifest(id)
            if not self.covers(manifest):
                return (
                    f"its history holds the revision {id[:SHORT_ID_LENGTH]}, "
                    f"with data that {self.revision} does not have"
                )
            listed |= {manifest_name(id), *(file.path for file in manifest.files)}
        if others := sorted(snapshot.files.keys() - listed):
            return f"it holds {snapshot.files[others[0]]}, which is no part of {self.revision}"
        if clips := self.restricted_clips & snapshot.files.keys():
            return (
                f"its history holds {counted(len(clips), 'clip')} with no open licence, "
                "which go public only with --include-footage"
            )
        return None

    def _unchecked_history(self) -> str | None:
        """A push never deletes, so the last commit has every file, unless another tool wrote."""
        repo, commit = self.snapshot.repo, self.snapshot.commit
        return unchecked_history(repo, "dataset", commit, _PUSH_TITLE, "`datasets push`")

    def _manifest(self, id: str) -> Manifest:
        if id in self._local_ids:
            return self.revision.store.manifest(self.revision.name, id)
        return self.snapshot.manifest(id)

    def _covers_shard(self, shard: Shard) -> bool:
        """Compaction moves episodes to other files, so those are compared by their rows."""
        if {shard.episodes.path, shard.steps.path} <= self._paths:
            return True
        if shard not in self._covered_shards:
            for file in (shard.episodes, shard.steps):
                if file.path in self.snapshot.files and not self.revision.store.holds(file):
                    self.snapshot.download(file)
            self._covered_shards[shard] = all(x in self._episodes for x in self._digests(shard))
        return self._covered_shards[shard]

    def _digests(self, shard: Shard) -> Iterator[bytes]:
        for episode in read_episodes(self.revision.store, [shard]):
            rows = pl.DataFrame(episode.steps).hash_rows().to_numpy().tobytes()
            yield hashlib.sha256(repr(episode.summary).encode() + rows).digest()

    @cached_property
    def _episodes(self) -> set[bytes]:
        return {x for shard in self.revision.manifest.shards for x in self._digests(shard)}

    @cached_property
    def _paths(self) -> set[str]:
        return {file.path for file in self.revision.manifest.files}

    @cached_property
    def _local_ids(self) -> set[str]:
        return set(self.revision.store.revision_ids(self.revision.name))


def unchecked_history(
    repo: str, repo_type: str, commit: str, own_title: re.Pattern, pusher: str
) -> str | None:
    """Describe the first commit or branch of a repository that `pusher` did not make."""
    api = HfApi()
    commits = api.list_repo_commits(repo, repo_type=repo_type, revision=commit)
    if others := [x.commit_id for x in commits[:-1] if not own_title.fullmatch(x.title)]:
        return f"{pusher} did not make its commit {others[0][:7]}, and cannot check it"
    refs = api.list_repo_refs(repo, repo_type=repo_type, include_pull_requests=True)
    checked = {one.commit_id for one in commits}
    for ref in (*refs.branches, *refs.tags, *(refs.pull_requests or ())):
        if ref.target_commit not in checked:
            return f"its {ref.ref} has commits that {pusher} cannot check"
    return None
