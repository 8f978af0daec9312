"""The data folder of a workspace: files named by hash, manifests, and tags.

A write adds files, then a manifest, then moves `latest`, each by an atomic rename. Nothing that
a revision lists is ever changed, so a crash at any point leaves every revision intact.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field

from ranni_datasets import catalog
from ranni_datasets.errors import DamagedDataError, RanniError
from ranni_datasets.storage.manifest import Manifest, Sha256, StoredFile
from ranni_datasets.storage.pack import Pack
from ranni_datasets.ui.console import note
from ranni_datasets.util.files import Document, publish, sha256_of, write_bytes

DATA_FOLDER = ".ranni"
MIN_PREFIX_LENGTH = 4

Workspace = Path | str | None


class Synced(Document):
    """Where the Hub stood at the last push or pull: the base for merging the two sides."""

    repo: str
    commit: str
    latest: Sha256


class Refs(Document):
    latest: Sha256 | None = None
    tags: dict[str, Sha256] = {}
    synced: Synced | None = None
    other_syncs: tuple[Synced, ...] = Field(default=(), exclude_if=lambda syncs: not syncs)

    @property
    def syncs(self) -> tuple[Synced, ...]:
        """The last sync with each repository, newest first."""
        return (self.synced, *self.other_syncs) if self.synced else ()

    def synced_with(self, repo: str | None) -> Synced | None:
        return next((one for one in self.syncs if one.repo == repo), None)


class Store:
    def __init__(self, workspace: Workspace = None) -> None:
        self.workspace = catalog.find_workspace(workspace)
        self.root = self.workspace / DATA_FOLDER
        self.objects = self.root / "objects"
        self.derived = self.root / "derived"
        self.pack = Pack(self.root)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the one write lock, creating the workspace if need be. Readers never wait."""
        from filelock import FileLock, Timeout

        self.root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.root / "write.lock", is_singleton=True)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            note("Waiting for another writer in this workspace to finish.")
            lock.acquire()
        try:
            catalog.create_workspace(self.workspace)
            if not (self.root / ".gitignore").exists():
                write_bytes(self.root / ".gitignore", b"*\n")
            yield
        finally:
            lock.release()

    def adopt(self, scratch: Path, folder: str, suffix: str) -> StoredFile:
        """Move a finished scratch file into the store, under its hash."""
        file = StoredFile(
            path=f"{folder}/{sha256_of(scratch)}{suffix}", bytes=scratch.stat().st_size
        )
        self.place(scratch, file)
        return file

    def place(self, scratch: Path, file: StoredFile) -> None:
        (self.objects / file.path).parent.mkdir(parents=True, exist_ok=True)
        publish(scratch, self.objects / file.path)
        self._withheld_note(file).unlink(missing_ok=True)

    def describe(self, path: str) -> StoredFile:
        named = StoredFile.parse({"path": path, "bytes": 0}, "A stored file's name")
        if self.withheld(named):
            return StoredFile.load(self._withheld_note(named))
        return StoredFile(path=path, bytes=self._unpacked(named).stat().st_size)

    def withheld(self, file: StoredFile) -> bool:
        """Whether a clip is absent because its owner kept it off the Hub. That is not damage."""
        return self._withheld_note(file).exists() and not (self.objects / file.path).exists()

    def note_withheld(self, file: StoredFile) -> None:
        file.save(self._withheld_note(file))

    def holds(self, file: StoredFile) -> bool:
        path = self._unpacked(file)
        return path.is_file() and sha256_of(path) == file.sha256

    def verified_path(self, file: StoredFile) -> Path:
        path = self.objects / file.path
        if not self.holds(file):
            fault = "does not match its sha256" if path.exists() else "is missing"
            raise DamagedDataError(
                f"{path} {fault}. Restore it with `datasets pull` or from a backup, "
                "or import the recordings again under a new name."
            )
        return path

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("datasets/*/revisions"))

    def refs(self, name: str) -> Refs:
        path = self._folder(name) / "refs.json"
        return Refs.load(path) if path.exists() else Refs()

    def update_refs(self, name: str, **changes: object) -> None:
        self.refs(name).model_copy(update=changes).save(self._folder(name) / "refs.json")

    def record_sync(self, name: str, synced: Synced, **changes: object) -> None:
        others = tuple(one for one in self.refs(name).syncs if one.repo != synced.repo)
        self.update_refs(name, synced=synced, other_syncs=others, **changes)

    def revision_ids(self, name: str) -> list[str]:
        folder = self._folder(name) / "revisions"
        return sorted({path.stem for path in (*folder.glob("*.json"), *self.pack.paths(folder))})

    def manifest_path(self, name: str, revision_id: str) -> Path:
        return self._folder(name) / "revisions" / f"{revision_id}.json"

    def manifest(self, name: str, revision_id: str) -> Manifest:
        path = self.manifest_path(name, revision_id)
        try:
            content = path.read_bytes()
        except FileNotFoundError as error:
            if (content := self.pack.read(path)) is None:
                raise DamagedDataError(f"{path} is missing. Restore it from a backup.") from error
        manifest = Manifest.parse(content, path)
        if manifest.id != revision_id:
            raise DamagedDataError(f"{path} does not match its id. Restore it from a backup.")
        return manifest

    def find(self, name: str, revision: str) -> str | None:
        """The full id that `latest`, a tag or a prefix stands for, if it is here."""
        refs = self.refs(name)
        if revision == "latest":
            return refs.latest
        return match_revision(name, revision, refs.tags, self.revision_ids(name))

    def _unpacked(self, file: StoredFile) -> Path:
        path = self.objects / file.path
        if not path.exists() and (content := self.pack.read(path)) is not None:
            write_bytes(path, content)
        return path

    def _withheld_note(self, file: StoredFile) -> Path:
        return self.root / "withheld" / f"{file.sha256}.json"

    def _folder(self, name: str) -> Path:
        return self.root / "datasets" / catalog.check_name(name)


def match_revision(name: str, revision: str, tags: Mapping[str, str], ids: list[str]) -> str | None:
    if revision in tags:
        return tags[revision]
    if len(revision) < MIN_PREFIX_LENGTH:
        return None
    matches = [id for id in ids if id.startswith(revision.lower())]
    if len(matches) > 1:
        raise RanniError(f"{name}@{revision} fits {len(matches)} revisions. Give more digits.")
    return matches[0] if matches else None
