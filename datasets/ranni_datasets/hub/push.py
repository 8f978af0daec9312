"""From the store to the Hub, in one commit."""

from pathlib import Path
from typing import NamedTuple

from huggingface_hub import CommitOperationAdd, HfApi

from ranni_datasets.catalog import catalog_entry, update_catalog
from ranni_datasets.console import note
from ranni_datasets.errors import RanniError
from ranni_datasets.hub.card import dataset_card
from ranni_datasets.hub.footage import footage_licences
from ranni_datasets.hub.pull import merge_base, repo_for
from ranni_datasets.hub.remote import INDEX, Index, Snapshot, manifest_name, persist
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.store import Synced, Workspace


class Pushed(NamedTuple):
    repo: str
    hub_commit: str
    revision: str
    files_sent: int
    clips_withheld: int


def push(
    dataset: str | Revision,
    repo: str | None = None,
    *,
    public: bool = False,
    include_footage: bool = False,
    workspace: Workspace = None,
) -> Pushed:
    """Send the latest, pinned and tagged revisions, and the one named, and note the commit.

    Clips of other people's footage stay here, unless their licence or `include_footage` allows.
    """
    named = open_dataset(dataset, workspace)
    store, name = named.store, named.name
    entry = catalog_entry(store.workspace, name)
    repo = repo_for(name, entry, repo)

    def attempt() -> Pushed:
        HfApi().create_repo(repo, repo_type="dataset", private=not public, exist_ok=True)
        snapshot = Snapshot.of(store, repo)
        if not snapshot.private and not public and entry.repo != repo:
            raise RanniError(f"{repo} exists and is public. Pass --public, or choose another name.")
        pushed = _commit(snapshot, named, include_footage)
        if public and snapshot.private:
            HfApi().update_repo_settings(repo, repo_type="dataset", private=False)
        return pushed

    open_dataset(f"{name}@latest", store.workspace)  # fetched, if only a pin has been so far
    with store.writing():
        pushed = persist(attempt, repo)
        synced = Synced(repo=repo, commit=pushed.hub_commit, latest=pushed.revision)
        store.update_refs(name, synced=synced)
        update_catalog(store.workspace, name, repo=repo, hub_commit=pushed.hub_commit)
    return pushed


def _commit(snapshot: Snapshot, named: Revision, include_footage: bool) -> Pushed:
    store, name, repo = named.store, named.name, snapshot.repo
    refs, pin = store.refs(name), catalog_entry(store.workspace, name).pin
    latest = Revision.at(store, name, refs.latest or named.id)
    _refuse_conflicts(snapshot, latest)
    ids = {latest.id, named.id, *refs.tags.values(), pin and store.find(name, pin)}
    revisions = [Revision.at(store, name, id) for id in ids if id]
    withheld = set() if include_footage else _restricted_clips(snapshot, revisions, latest)
    additions = _missing_files(snapshot, revisions, withheld)
    index = Index(latest=latest.id, tags=snapshot.index.tags | refs.tags)
    if not additions and index == snapshot.index:
        return Pushed(repo, snapshot.commit, latest.id, 0, len(withheld))
    additions[INDEX] = index.model_dump_json(indent=1).encode()
    additions["README.md"] = dataset_card(latest, repo).encode()
    note(f"Sending {len(additions)} files to {repo}.")
    made = HfApi().create_commit(
        repo,
        [CommitOperationAdd(path, content) for path, content in sorted(additions.items())],
        repo_type="dataset",
        commit_message=f"Push {latest}",
        parent_commit=snapshot.commit,  # The Hub refuses it if anyone has pushed since.
    )
    return Pushed(repo, made.oid, latest.id, len(additions), len(withheld))


def _refuse_conflicts(snapshot: Snapshot, latest: Revision) -> None:
    store, name, repo = latest.store, latest.name, snapshot.repo
    if INDEX not in snapshot.files and snapshot.files - {".gitattributes"}:
        raise RanniError(
            f"{repo} holds files that `datasets push` did not write. Choose a new name."
        )
    if snapshot.index.latest not in (None, latest.id, merge_base(store, name, repo)):
        raise RanniError(
            f"Someone else has pushed to {repo}, and nothing was overwritten. Run `datasets pull "
            f"--dataset {name} --repo {repo}` to merge both sides, then push again."
        )
    for tag, id in store.refs(name).tags.items():
        if snapshot.index.tags.get(tag, id) != id:
            theirs = snapshot.index.tags[tag][:12]
            raise RanniError(
                f"The tag {tag} is revision {theirs} in {repo}, and a pushed tag never moves. "
                f"Follow it with `datasets tag {tag} --move --dataset {name}@{theirs}`."
            )


def _restricted_clips(snapshot: Snapshot, revisions: list[Revision], latest: Revision) -> set[str]:
    """Those not yet on the Hub. Where a licence was corrected, the latest revision decides."""
    store = latest.store
    older = (footage_licences(store, x.manifest) for x in revisions if x.id != latest.id)
    allowed = {path: False for clips in older for path, is_open in clips.items() if not is_open}
    allowed |= footage_licences(store, latest.manifest)
    restricted = {path for path, is_open in allowed.items() if not is_open}
    if sent := restricted & snapshot.files:
        note(f"{len(sent):,} clips with no open licence are on the Hub from an earlier push.")
    return restricted - sent


def _missing_files(
    snapshot: Snapshot, revisions: list[Revision], withheld: set[str]
) -> dict[str, Path | bytes]:
    additions: dict[str, Path | bytes] = {}
    for revision in revisions:
        if manifest_name(revision.id) not in snapshot.files:
            additions[manifest_name(revision.id)] = revision.manifest.model_dump_json().encode()
        for file in revision.manifest.files:
            settled = file.path in snapshot.files or file.path in additions or file.path in withheld
            if not settled and not revision.store.withheld(file):
                additions[file.path] = revision.store.verified_path(file)
    return additions
