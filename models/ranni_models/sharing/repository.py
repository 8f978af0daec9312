"""Sending a bundle to a model repository and fetching it, under the datasets' rules."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from ranni_datasets.errors import DamagedDataError, RanniError
from ranni_datasets.hub.remote import CARD, GIT_ATTRIBUTES, INDEX, TIMEOUT_S, with_retries
from ranni_datasets.outputs import require_writable_folder
from ranni_datasets.sharing.publication import unchecked_history
from ranni_datasets.ui.console import counted, note, tracked
from ranni_datasets.util.files import PARTIAL_SUFFIX, publish, sha256_of
from ranni_models.sharing.bundle import Bundle, Contents


class Shared(NamedTuple):
    repo: str
    hub_commit: str
    kind: str
    files: int  # that were sent or fetched


@dataclass(frozen=True)
class _Snapshot:
    """The repository at one commit. Every request names that commit, never a branch or a cache."""

    repo: str
    commit: str
    paths: frozenset[str]
    private: bool

    @classmethod
    def of(cls, repo: str, commit: str | None = None) -> _Snapshot:
        info = HfApi().model_info(repo, revision=commit, timeout=TIMEOUT_S)
        paths = frozenset(x.rfilename for x in info.siblings or ()) - {GIT_ATTRIBUTES}
        return cls(repo, str(info.sha), paths, bool(info.private))

    @cached_property
    def contents(self) -> Contents | None:
        if INDEX not in self.paths:
            return None
        return Contents.parse(self.read(INDEX), f"{self.repo}/{INDEX}")

    def read(self, name: str) -> bytes:
        with TemporaryDirectory() as folder:
            return self.download(name, Path(folder)).read_bytes()

    def download(self, name: str, folder: Path) -> Path:
        api = HfApi()
        return Path(api.hf_hub_download(self.repo, name, revision=self.commit, local_dir=folder))


def push_bundle(
    bundle: Bundle, repo: str, card: Callable[[bool], str | None], *, public: bool, force: bool
) -> Shared:
    """In one commit. `card(changed)` gives the README, or None to leave the one that is there."""
    ours = bundle.contents

    def attempt() -> Shared:
        HfApi().create_repo(repo, private=not public, exist_ok=True)
        snapshot = _Snapshot.of(repo)
        theirs = _replaceable(snapshot, ours, force)
        if public and snapshot.private:
            _check_publishable(snapshot, ours)
        sent = {x: bundle.files[x] for x, sha in ours.files.items() if theirs.files.get(x) != sha}
        kept = theirs.files if theirs.identity == ours.identity else {}  # others' verdicts
        removed = theirs.files.keys() - kept.keys() - ours.files.keys()
        if sent or removed:
            merged = ours.model_copy(update={"files": kept | ours.files})
            sent[INDEX] = merged.model_dump_json(indent=1).encode()
        readme = (card(bool(sent)) or "").encode()
        if readme and (CARD not in snapshot.paths or snapshot.read(CARD) != readme):
            sent[CARD] = readme
        commit = _commit(snapshot, ours, sent, removed, public) if sent else snapshot.commit
        if public and snapshot.private:
            HfApi().update_repo_settings(repo, private=False)
        return Shared(repo, commit, ours.kind, len(sent))

    return with_retries(attempt, repo)


def _replaceable(snapshot: _Snapshot, ours: Contents, force: bool) -> Contents:
    if (theirs := snapshot.contents) is None:
        if snapshot.paths:
            raise RanniError(
                f"{snapshot.repo} holds files that we did not push. Choose a new name."
            )
        return Contents(kind=ours.kind, files={})
    if theirs.identity != ours.identity and not force:
        raise RanniError(
            f"{snapshot.repo} holds another {theirs.kind}, and nothing was sent. Choose a new "
            "name, or pass --force to replace it. The repository's history keeps the old one."
        )
    return theirs


def _check_publishable(snapshot: _Snapshot, ours: Contents) -> None:
    """Making a repository public exposes its history, which must hold nothing more than this."""
    title = re.compile(re.escape(f"Push {ours.identity}"))
    others = sorted(snapshot.paths - {INDEX, CARD, *ours.files})
    excess = others and f"it holds {others[0]}, which this folder lacks"
    pusher = f"a push of this {ours.kind}"
    if excess := excess or unchecked_history(
        snapshot.repo, "model", snapshot.commit, title, pusher
    ):
        raise RanniError(
            f"{snapshot.repo} stays private, and nothing was sent: {excess}. "
            "Publish to a new repository."
        )


def _commit(
    snapshot: _Snapshot, ours: Contents, sent: dict[str, bytes], removed: set[str], public: bool
) -> str:
    if not (public or snapshot.private):
        raise RanniError(
            f"{snapshot.repo} is public, so nothing was sent. Name a private repository, or pass "
            "--public to publish this."
        )
    note(f"Sending {counted(len(sent), 'file')} to {snapshot.repo}.")
    return (
        HfApi()
        .create_commit(
            snapshot.repo,
            [
                *(CommitOperationAdd(name, content) for name, content in sorted(sent.items())),
                *(CommitOperationDelete(name) for name in sorted(removed & snapshot.paths)),
            ],
            commit_message=f"Push {ours.identity}",
            parent_commit=snapshot.commit,  # The Hub refuses it if anyone has pushed since.
        )
        .oid
    )


def pull_bundle(
    reference: str, out: Path, bundle_of: Callable[[Path], Bundle], run: bool
) -> Shared:
    """Fetch `OWNER/NAME[@COMMIT]` into a new folder, or add its new verdicts to a copy of it."""
    repo, _, commit = reference.partition("@")
    require_writable_folder(out)

    def attempt() -> Shared:
        snapshot = _Snapshot.of(repo, commit or None)
        if (contents := snapshot.contents) is None:
            raise RanniError(f"{repo} holds nothing from `rl push` or `models push`.")
        if (contents.kind == "run") != run:
            command = "models" if run else "rl"
            raise RanniError(f"{repo} holds a {contents.kind}. Fetch it with `{command} pull`.")
        _check_destination(out, contents, bundle_of)
        names = [name for name in contents.files if not (out / name).exists()]
        (parent := out.absolute().parent).mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(PARTIAL_SUFFIX, ".", parent) as scratch:
            staged = Path(scratch, "verified")
            for name in tracked(names, f"Fetching {repo}"):
                path = snapshot.download(name, Path(scratch, "fetched"))
                if sha256_of(path) != contents.files[name]:
                    raise DamagedDataError(
                        f"{repo}/{name} does not match its sha256, and was refused. Pull again; "
                        "if it fails again, the copy on the Hub is damaged."
                    )
                _move(path, staged / name)
            if out.exists():
                for name in sorted(names, key=lambda x: x in ("run.json", "model.json")):
                    _move(staged / name, out / name)
            else:
                staged.rename(out)
        return Shared(repo, snapshot.commit, contents.kind, len(names))

    return with_retries(attempt, repo)


def _check_destination(out: Path, wanted: Contents, bundle_of: Callable[[Path], Bundle]) -> None:
    if not (out.exists() and any(out.iterdir())):
        return
    try:
        if bundle_of(out).contents.identity == wanted.identity:
            return
    except RanniError:
        pass
    raise RanniError(f"{out} holds something else, which is left alone. Name a new folder.")


def _move(path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    publish(path, target)
