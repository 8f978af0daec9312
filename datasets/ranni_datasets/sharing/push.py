"""From the store to the Hub, in one commit."""

from pathlib import Path
from typing import NamedTuple

from huggingface_hub import CommitOperationAdd, HfApi

from ranni_datasets.catalog import catalog_entry, update_catalog
from ranni_datasets.errors import RanniError
from ranni_datasets.hub.ancestry import ancestry, merge_base
from ranni_datasets.hub.footage import footage_licences
from ranni_datasets.hub.layout import with_new_files
from ranni_datasets.hub.remote import (
    CARD,
    GIT_ATTRIBUTES,
    INDEX,
    Index,
    Snapshot,
    manifest_name,
    with_retries,
)
from ranni_datasets.hub.sync import repo_for
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.sharing.card import dataset_card
from ranni_datasets.sharing.publication import Publication
from ranni_datasets.storage.manifest import SHORT_ID_LENGTH
from ranni_datasets.storage.store import Synced, Workspace
from ranni_datasets.ui.console import counted, note


class Pushed(NamedTuple):
    repo: str
    hub_commit: str
    revision: str
    files_sent: int
    clips_withheld: int


class _Plan(NamedTuple):
    head: Revision  # what the repository will call its latest
    new_index: Index
    additions: dict[str, Path | bytes]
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

    Every push that adds to a public repository needs `public`, and exposes only what the named
    revision holds. Clips of other people's footage stay here, unless their licence or
    `include_footage` allows.
    """
    named = open_dataset(dataset, workspace)
    store, name = named.store, named.name
    repo = repo_for(name, catalog_entry(store.workspace, name), repo)

    def attempt() -> Pushed:
        HfApi().create_repo(repo, repo_type="dataset", private=not public, exist_ok=True)
        snapshot = Snapshot.of(store, repo)
        plan = _plan(snapshot, named, public, include_footage)
        if not plan.additions and plan.new_index == snapshot.index:
            pushed = Pushed(repo, snapshot.commit, plan.head.id, 0, plan.clips_withheld)
        elif public or snapshot.private:
            pushed = _commit(snapshot, plan)
        else:
            raise RanniError(
                f"{repo} is public, so nothing was sent. Name a private repository, or publish "
                f"this, videos too: `datasets push --dataset {named} --repo {repo} --public`."
            )
        if public and snapshot.private:
            HfApi().update_repo_settings(repo, repo_type="dataset", private=False)
        return pushed

    open_dataset(f"{name}@latest", store.workspace)  # fetched, if only a pin has been so far
    with store.writing():
        pushed = with_retries(attempt, repo)
        synced = Synced(repo=repo, commit=pushed.hub_commit, latest=pushed.revision)
        store.record_sync(name, synced)
        update_catalog(store.workspace, name, repo=repo, hub_commit=pushed.hub_commit)
    return pushed


def _plan(snapshot: Snapshot, named: Revision, public: bool, include_footage: bool) -> _Plan:
    store, name = named.store, named.name
    refs, pin = store.refs(name), catalog_entry(store.workspace, name).pin
    latest = Revision.at(store, name, refs.latest or named.id)
    _refuse_conflicts(snapshot, latest)
    ids = {latest.id, named.id, *refs.tags.values(), pin and store.find(name, pin)}
    revisions = {id: Revision.at(store, name, id) for id in ids if id}
    restricted = set() if include_footage else _restricted_clips([*revisions.values()], latest)
    if public:
        revisions = Publication(named, restricted, snapshot).select(revisions)
    elif sent := restricted & snapshot.files.keys():
        note(f"An earlier push sent {counted(len(sent), 'clip')} with no open licence.")
    head = latest if latest.id in revisions else _newer_of(snapshot, named)
    tags = {tag: id for tag, id in refs.tags.items() if id in revisions}
    media = {file.path for one in revisions.values() for file in one.manifest.files}
    withheld = (restricted & media) - snapshot.files.keys()
    return _Plan(
        head,
        Index(latest=head.id, tags=snapshot.index.tags | tags),
        _missing_files(snapshot, [*revisions.values()], withheld),
        len(withheld),
    )


def _newer_of(snapshot: Snapshot, named: Revision) -> Revision:
    """The newer of the named revision and the repository's latest: a push never rolls back."""
    store, name, theirs = named.store, named.name, snapshot.index.latest
    if theirs is None:
        return named
    both = {id[:SHORT_ID_LENGTH]: id for id in (named.id, theirs)}
    newest_first = ancestry(store, name, store.refs(name).latest)
    if next((both[id] for id in newest_first if id in both), theirs) == named.id:
        return named
    return Revision(store, name, theirs, snapshot.manifest(theirs))


def _commit(snapshot: Snapshot, plan: _Plan) -> Pushed:
    paths = with_new_files(snapshot.files, plan.additions)
    contents = {paths[name]: content for name, content in plan.additions.items()}
    contents[INDEX] = plan.new_index.model_dump_json(indent=1).encode()
    if plan.head.id != snapshot.index.latest:
        contents[CARD] = dataset_card(plan.head, snapshot.repo, paths).encode()
    note(f"Sending {counted(len(contents), 'file')} to {snapshot.repo}.")
    made = HfApi().create_commit(
        snapshot.repo,
        [CommitOperationAdd(path, content) for path, content in sorted(contents.items())],
        repo_type="dataset",
        commit_message=f"Push {plan.head}",
        parent_commit=snapshot.commit,  # The Hub refuses it if anyone has pushed since.
    )
    return Pushed(snapshot.repo, made.oid, plan.head.id, len(contents), plan.clips_withheld)


def _refuse_conflicts(snapshot: Snapshot, latest: Revision) -> None:
    store, name, repo = latest.store, latest.name, snapshot.repo
    if INDEX not in snapshot.files and snapshot.files.keys() - {GIT_ATTRIBUTES}:
        raise RanniError(
            f"{repo} holds files that `datasets push` did not write. Choose a new name."
        )
    theirs = snapshot.index.latest
    if theirs not in (None, latest.id) and theirs != merge_base(snapshot, name):
        raise RanniError(
            f"Someone else has pushed to {repo}, and nothing was overwritten. Run `datasets pull "
            f"--dataset {name} --repo {repo}` to merge both sides, then push again."
        )
    for tag, id in store.refs(name).tags.items():
        if snapshot.index.tags.get(tag, id) != id:
            theirs = snapshot.index.tags[tag][:SHORT_ID_LENGTH]
            raise RanniError(
                f"The tag {tag} is revision {theirs} in {repo}, and a pushed tag never moves. "
                f"Follow it with `datasets tag {tag} --move --dataset {name}@{theirs}`."
            )


def _restricted_clips(revisions: list[Revision], latest: Revision) -> set[str]:
    """Those with no open licence. Where a licence was corrected, the latest revision decides."""
    store = latest.store
    older = (footage_licences(store, x.manifest) for x in revisions if x.id != latest.id)
    allowed = {path: False for clips in older for path, is_open in clips.items() if not is_open}
    allowed |= footage_licences(store, latest.manifest)
    return {path for path, is_open in allowed.items() if not is_open}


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
