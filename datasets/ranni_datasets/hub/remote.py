"""A dataset's repository on the Hub. It has the store's own files, under the same names."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
from huggingface_hub import HfApi, constants, errors

from ranni_datasets.errors import DamagedDataError, RanniError
from ranni_datasets.hub.layout import locate
from ranni_datasets.storage.manifest import Manifest, Sha256, StoredFile
from ranni_datasets.storage.store import Store
from ranni_datasets.ui.console import note
from ranni_datasets.util.files import PARTIAL_SUFFIX, Document, sha256_of

INDEX, CARD, GIT_ATTRIBUTES = "ranni.json", "README.md", ".gitattributes"
RETRY_WAITS_S = (1, 2, 4, 8)
TIMEOUT_S = 30
MOVED_STATUSES = (409, 412)
MAX_SUMMARY_FILES = 1000  # A repository's summary may leave files out of a longer list.
# The Xet client raises built-in errors, with the status only in their text.
_XET_STATUS = re.compile(r"HTTP status \w+ error \((\d{3}) ?([^)]*)\)")
# A huge HF_HUB_ETAG_TIMEOUT means "never", but the client's sockets overflow past 24 days.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 20 * 86_400)


class HubUnreachableError(RanniError):
    """The Hub could not be asked, so nothing is known about what it holds."""


class Index(Document):
    latest: Sha256 | None = None
    tags: dict[str, Sha256] = {}


def manifest_name(revision_id: str) -> str:
    return f"revisions/{revision_id}.json"


@dataclass(frozen=True)
class Snapshot:
    """The repository at one commit. Every request names that commit, never a branch or a cache."""

    store: Store
    repo: str
    commit: str
    files: Mapping[str, str]  # from a name in the store to its path in the repository
    private: bool

    @classmethod
    def of(cls, store: Store, repo: str, commit: str | None = None) -> Snapshot:
        info = HfApi().dataset_info(repo, revision=commit, timeout=TIMEOUT_S)
        paths = [sibling.rfilename for sibling in info.siblings or ()]
        if len(paths) > MAX_SUMMARY_FILES:
            paths = HfApi().list_repo_files(repo, repo_type="dataset", revision=info.sha)
        return cls(store, repo, str(info.sha), locate(paths), bool(info.private))

    @cached_property
    def index(self) -> Index:
        if INDEX not in self.files:
            return Index()
        return Index.parse(self._read(INDEX), f"{self.repo}/{INDEX}")

    @property
    def revision_ids(self) -> list[str]:
        return [
            Path(name).stem for name in self.files if re.fullmatch(manifest_name(r"\w{64}"), name)
        ]

    def manifest(self, revision_id: str) -> Manifest:
        name = manifest_name(revision_id)
        manifest = Manifest.parse(self._read(name), f"{self.repo}/{name}")
        if manifest.id != revision_id:
            raise DamagedDataError(f"{self.repo}/{name} does not match its id, and was refused.")
        return manifest

    def download(self, file: StoredFile) -> None:
        with self._scratch_folder() as folder:
            scratch = self._download(file.path, folder)
            if sha256_of(scratch) != file.sha256:
                raise DamagedDataError(
                    f"{self.repo}/{file.path} does not match its sha256, and was refused. "
                    "Pull again; if it fails again, the copy on the Hub is damaged."
                )
            self.store.place(scratch, file)

    def _read(self, name: str) -> bytes:
        with self._scratch_folder() as folder:
            return self._download(name, folder).read_bytes()

    def _scratch_folder(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(suffix=PARTIAL_SUFFIX, dir=self.store.root)

    def _download(self, name: str, folder: str) -> Path:
        # The folder is empty, so the client has no stale copy to fall back on.
        path = self.files.get(name, name)
        return Path(
            HfApi().hf_hub_download(
                self.repo, path, repo_type="dataset", revision=self.commit, local_dir=folder
            )
        )


def with_retries[Result](attempt: Callable[[], Result], repo: str) -> Result:
    """Run `attempt`, which must be safe to repeat, and retry it after transient failures."""
    waits_s = iter(RETRY_WAITS_S)
    while True:
        try:
            return attempt()
        except errors.HFValidationError as error:
            raise RanniError(
                f"{repo!r} is not a Hub repository. Write it as OWNER/NAME."
            ) from error
        except (
            httpx2.HTTPError,
            errors.EntryNotFoundError,
            ConnectionError,
            RuntimeError,
        ) as error:
            cause = _transient_fault(error, repo)
            if (wait_s := next(waits_s, None)) is None:
                raise HubUnreachableError(
                    f"The Hub kept failing for {repo} ({cause}). Nothing is lost: try again later."
                ) from error
            note(f"The Hub failed ({cause}). Trying again in {wait_s} s.")
            time.sleep(wait_s)


def _transient_fault(error: BaseException, repo: str) -> str:
    """Describe a transient failure. For any other, raise an error that the user can act on."""
    if isinstance(error, errors.OfflineModeIsEnabled | httpx2.ConnectError):
        raise HubUnreachableError(f"The Hub cannot be reached for {repo} ({error}).") from error
    if isinstance(error, errors.HfHubHTTPError):
        return _transient_status(error.response.status_code, error.server_message, repo)
    if xet := _XET_STATUS.search(str(error)):
        return _transient_status(int(xet[1]), xet[2], repo)
    if isinstance(error, httpx2.HTTPError | ConnectionError):
        return "the connection was cut"
    if error.__cause__ is None:
        raise error
    return _transient_fault(error.__cause__, repo)  # The client wraps the faults of a transfer.


def _transient_status(status: int, reason: str | None, repo: str) -> str:
    if status in (408, 429, *MOVED_STATUSES) or status >= 500:
        return f"status {status}"
    raise RanniError(
        f"The Hub refused {repo} (status {status}: {reason or 'no reason'}). "
        "Check its name and commit, and your access to it: `hf auth login`."
    )
